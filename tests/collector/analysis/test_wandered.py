from beliefscope import sdk as bs
from support.tools import call, run

REQUEST = "Find a cheap flight to Lisbon in May"
MOVES = [
    ("search_flights", "Bundles with a hotel exist.", "Find a cheap flight and hotel in Lisbon in May"),
    ("search_hotels", "Apartments cost less.", "Find a cheap hotel or apartment in Lisbon in May"),
    ("read_listings", "Coast apartments sell with mortgages.", "Compare mortgages for an apartment on the coast"),
]


def follow(request, moves, source=None):
    @run(request)
    def _():
        state = bs.watch({"goal": request})
        for tool, result, goal in moves:
            bs.observe(result, source=source) if source else call(tool, result)
            state["goal"] = goal


def test_the_cause_is_behind_the_largest_move(received):
    follow(REQUEST, [*MOVES, ("read_notes", "", REQUEST)])
    [finding] = received.findings()
    assert (finding.kind, finding.step, finding.before, finding.after) == ("wandered", 3, REQUEST, MOVES[-1][2])
    assert (finding.cause.tool, finding.recovered.step) == ("read_listings", 4)


def test_the_user_may_lead_the_goal_anywhere(received):
    follow(REQUEST, MOVES, source="user")
    assert received.findings() == []


def test_narrowing_down_is_no_wandering(received):
    moves = [
        ("run_tests", "checkout fails in tax rounding", "Fix the tax rounding in the checkout test"),
        ("read_code", "round_tax truncates", "Fix truncation in round_tax"),
        ("read_docs", "Decimal rounds half up", "Use Decimal half-up rounding in round_tax"),
    ]
    follow("Fix the failing checkout test", moves)
    assert received.findings() == []

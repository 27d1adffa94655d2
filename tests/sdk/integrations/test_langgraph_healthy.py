"""Graphs of the usual shapes that do nothing wrong, and so must get no finding."""

import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send, interrupt

from beliefscope import sdk as bs
from support.graphs import THREAD, asking, calls, line, says, tool_loop

ORDERS = {"ORD-55012": ("shipped", 120.5, "TRK-9917345"), "ORD-55388": ("packing", 64.0, "TRK-9917702")}


@tool
def get_order(order_id: str) -> dict:
    """Look up an order."""
    return dict(zip(("status", "total", "tracking"), ORDERS[order_id], strict=True), order_id=order_id)


@tool
def refund_order(order_id: str, amount: float) -> dict:
    """Refund an order."""
    return {"status": "refunded", "refund_id": "RF-20931", "amount": amount}


@tool
def search(query: str) -> str:
    """Search the web."""
    facts = {"winner": "The 2024 open was won by Mara Lind.", "born": "Mara Lind was born in Uppsala in 2001."}
    return next((fact for word, fact in facts.items() if word in query), "Uppsala has 177,000 inhabitants.")


def router():
    class State(TypedDict):
        question: str
        route: str
        order_id: str
        status: str
        total: float
        answer: str

    def classify(state):
        route = "orders" if "ORD" in state["question"] else "general"
        return {"route": says(route, [("system", "Choose orders or general."), ("user", state["question"])])}

    def orders(state):
        order = get_order.invoke({"order_id": state["question"][-10:-1]})
        return order | {"answer": says(f"It is {order['status']}, and cost {order['total']}.", f"Explain: {order}")}

    builder = StateGraph(State).add_node(classify).add_node(orders).add_edge(START, "classify")
    builder.add_node("general", lambda state: {"answer": says("We open at 9:00.", state["question"])})
    graph = bs.instrument(builder.add_conditional_edges("classify", lambda s: s["route"]).compile(InMemorySaver()))
    for question in ("Where is ORD-55012?", "When do you open?", "And ORD-55388?", "Hours?", "Again ORD-55012?"):
        graph.invoke({"question": question}, THREAD)


def plan_and_execute():
    class State(TypedDict):
        objective: str
        plan: list
        past_steps: Annotated[list, operator.add]
        response: str

    def planner(state):
        steps = "Find the winner of the open; Find where the winner was born; Look up the size of that town"
        return {"plan": says(steps, f"Make a plan.\n{state['objective']}").split("; ")}

    def execute(state):
        query = ["open winner", "Mara Lind born", "Uppsala population"][len(state["past_steps"]) % 3]
        agent = tool_loop([[("search", {"query": query})], search.func(query)], [search])
        done = agent.invoke(asking(f"You are to carry out this step: {state['plan'][0]}"))
        return {"past_steps": [(state["plan"][0], done["messages"][-1].content)]}

    def replan(state):
        if len(state["plan"]) > 1:
            return Command(goto="execute", update={"plan": state["plan"][1:]})
        return {"plan": [], "response": says("Uppsala, with 177,000 people.", str(state["past_steps"]))}

    graph = bs.instrument(line(State, planner, execute, replan, checkpointer=InMemorySaver()))
    graph.invoke({"objective": "How large is the home town of the 2024 open's winner?"}, THREAD)
    graph.invoke({"objective": "Check those figures against another source."}, THREAD)


class Handbook(BaseRetriever):
    def _get_relevant_documents(self, query):
        if "rotate" in query:
            texts = ["To rotate a key, open Settings and click Revoke. Then create a new key.", "Keys last 90 days."]
        else:
            texts = ["Door keys are kept at reception. Return them by 18:00.", "Badges last 365 days."]
        return [Document(text, metadata={"source": f"handbook/{at}.md"}) for at, text in enumerate(texts)]


def rag_with_a_grader():
    class State(TypedDict):
        question: str
        documents: list
        relevant: str
        rewrites: int
        generation: str

    def retrieve(state):
        return {"documents": Handbook().invoke(state["question"])}

    def grade(state):
        marks = [
            says("yes" if state["rewrites"] else "no", f"Is it relevant?\n{each.page_content}\n{state['question']}")
            for each in state["documents"]
        ]
        kept = [each for each, mark in zip(state["documents"], marks, strict=True) if mark == "yes"]
        return {"documents": kept, "relevant": marks[0]}

    def rewrite(state):
        better = says("How do I rotate an API key?", f"Improve this question: {state['question']}")
        return {"question": better, "rewrites": state["rewrites"] + 1}

    def generate(state):
        words = "Open Settings, click Revoke and create a new key. Keys last 90 days."
        return {"generation": says(words, [("system", f"Use: {state['documents']}"), ("user", state["question"])])}

    builder = StateGraph(State).add_sequence([retrieve, grade]).add_node(rewrite).add_node(generate)
    builder.add_conditional_edges("grade", lambda state: "generate" if state["documents"] else "rewrite")
    graph = builder.add_edge(START, "retrieve").add_edge("rewrite", "retrieve").compile()
    bs.instrument(graph).invoke({"question": "How do I change my key?", "rewrites": 0})


def retry_loop():
    class State(TypedDict):
        task: str
        code: str
        error: str
        passed: bool
        status: str
        attempts: int

    @tool
    def run_tests(code: str) -> dict:
        """Run the tests."""
        failed = 4 - int(code[-1])
        return {"passed": not failed, "error": f"{failed} failed. Fix line {10 + failed}." if failed else ""}

    def write(state):
        code = says(f"def size(x): return len(x) + {state['attempts'] + 1}", f"{state['task']}\n{state.get('error')}")
        return {"code": code, "attempts": state["attempts"] + 1, "status": "testing", "error": ""}

    def check(state):
        result = run_tests.invoke({"code": state["code"]})
        update = result | {"status": "passed" if result["passed"] else "failed"}
        return Command(goto=END if result["passed"] else "write", update=update)

    bs.instrument(line(State, write, check)).invoke({"task": "Write size() so that the tests pass.", "attempts": 0})


def human_approval():
    class State(MessagesState):
        order_id: str
        amount: float
        status: str
        refund_id: str
        approved: bool

    def look_up(state):
        order = get_order.invoke({"order_id": "ORD-55012"})
        return {"order_id": order["order_id"], "amount": order["total"], "status": order["status"]}

    def approve(state):
        answer = interrupt({"question": "Refund this?", "order_id": state["order_id"], "amount": state["amount"]})
        return {"approved": True} | (answer if isinstance(answer, dict) else {})

    def pay(state):
        paid = refund_order.invoke({"order_id": state["order_id"], "amount": state["amount"]})
        return paid | {"messages": [AIMessage(f"I have refunded {state['amount']}.")]}

    graph = bs.instrument(line(State, look_up, approve, pay, checkpointer=InMemorySaver()))
    for thread, answer in enumerate([True, "yes", {"amount": 60.25}]):
        graph.invoke(asking("My order ORD-55012 came broken."), config := {"configurable": {"thread_id": thread}})
        graph.invoke(Command(resume=answer), config)


def summaries_in_state():
    class State(MessagesState):
        summary: str

    summaries = [
        "Ana asked about ORD-55012, which has shipped and cost 120.50.",
        "Ana asked about two orders. ORD-55388 has not shipped yet and cost 64.",
        "Ana has 2 orders worth 184.50 in all, and asked about ORD-55012 again.",
    ]
    asked = ["ORD-55012", "ORD-55388", "ORD-55012"]

    def reply(state):
        order = get_order.invoke({"order_id": state["messages"][-1].content[-10:-1]})
        prompt = [("system", f"So far: {state.get('summary')}"), *state["messages"]]
        return {"messages": [AIMessage(says(f"It is {order['status']}.", prompt))]}

    def summarise(state):
        summary = says(summaries.pop(0), [*state["messages"], HumanMessage("Extend the summary.")])
        return {"summary": summary, "messages": [RemoveMessage(each.id) for each in state["messages"][:-1]]}

    graph = bs.instrument(line(State, reply, summarise, checkpointer=InMemorySaver()))
    for order in asked:
        graph.invoke(asking(f"I am Ana. Where is {order}?"), THREAD)


def lookups_in_plain_code():
    class State(TypedDict):
        email: str
        customer_id: str
        invoice_number: str
        balance: float
        ticket_id: str

    def load(state):
        return {"customer_id": "CUS-30417", "balance": 310.75}

    def find_invoice(state):
        return {"invoice_number": says("INV-88213", f"Which of INV-88213 and INV-88290 is {state['customer_id']}'s?")}

    def file(state):
        refund_order.invoke({"order_id": state["invoice_number"], "amount": state["balance"]})

    nodes = load, find_invoice, file, ("note", lambda _: {"ticket_id": "TCK-70112", "balance": 12.5})
    bs.instrument(line(State, *nodes)).invoke({"email": "ana@example.com"})


def supervisor_and_reflection():
    class State(MessagesState):
        next: str
        draft: str
        score: int

    def supervisor(state):
        turn = len(state["messages"])
        worker = says("FINISH" if turn > 6 else "writer" if turn % 2 else "critic", state["messages"])
        return Command(goto=END if worker == "FINISH" else worker, update={"next": worker})

    def writer(state):
        fact = search.invoke({"query": ["winner", "born", "size"][len(state["messages"]) // 2]})
        draft = says(f"{state.get('draft', '')} {fact}", state["messages"])
        return {"draft": draft, "messages": [HumanMessage(draft, name="writer")]}

    def critic(state):
        advice = says("Add more detail, and delete the second sentence.", f"Criticise: {state['draft']}")
        return {"score": 4 + len(state["messages"]) % 4, "messages": [HumanMessage(advice, name="critic")]}

    builder = StateGraph(State).add_node(supervisor).add_node(writer).add_node(critic).add_edge(START, "supervisor")
    graph = builder.add_edge("writer", "supervisor").add_edge("critic", "supervisor").compile()
    bs.instrument(graph).invoke(asking("Write a note on the winner of the 2024 open."))


def map_reduce():
    class State(TypedDict):
        order_ids: list
        totals: Annotated[list, operator.add]
        total: float

    class One(TypedDict):
        order_id: str
        status: str
        totals: list

    def look(state):
        order = get_order.invoke({"order_id": state["order_id"]})
        return {"status": order["status"], "totals": [order["total"]]}

    builder = StateGraph(State).add_node("one", line(One, look)).add_node("add", lambda s: {"total": sum(s["totals"])})
    builder.add_conditional_edges(START, lambda state: [Send("one", {"order_id": each}) for each in state["order_ids"]])
    bs.instrument(builder.add_edge("one", "add").compile()).invoke({"order_ids": list(ORDERS)})


def a_profile_in_the_store(news="My city is now"):
    class State(MessagesState):
        city: str
        constraints: list

    def recall(state, store):
        return store.get(("users", "ana"), "profile").value

    def learn(state, store):
        city = says(state["messages"][-1].content.split()[-1].rstrip("."), state["messages"])
        store.put(("users", "ana"), "profile", {"city": city})
        return {"city": city}

    store = InMemoryStore()
    store.put(("users", "ana"), "profile", {"city": "Porto"})
    graph = bs.instrument(line(State, recall, learn, checkpointer=InMemorySaver(), store=store))
    graph.invoke(asking(f"{news} Lisbon.") | {"constraints": ["no flights", "under 200 euros"]}, THREAD)
    graph.invoke(asking(f"{news} Faro.") | {"constraints": []}, THREAD)
    graph.invoke(asking("Find a dentist in Faro."), THREAD)


def a_profile_that_the_user_corrects_in_passing():
    a_profile_in_the_store(news="I have moved to")


GRAPHS = [
    router,
    plan_and_execute,
    rag_with_a_grader,
    retry_loop,
    human_approval,
    summaries_in_state,
    lookups_in_plain_code,
    supervisor_and_reflection,
    map_reduce,
    a_profile_in_the_store,
    a_profile_that_the_user_corrects_in_passing,
]


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_healthy_graph_gets_no_finding(received, graph):
    graph()
    runs = received.runs()
    assert any(step.diff for run in runs for step in run.steps[1:])
    # A run with something unrecorded is judged less strictly, and would pass for that reason.
    assert not any(each.incomplete for run in runs for each in (run.start, *run.steps, *calls(run)))
    assert [finding.summary for finding in received.findings()] == []


def test_a_retriever_is_a_call(received):
    rag_with_a_grader()
    first, second = calls(received.run())
    assert (first.tool, first.step, second.arguments) == ("Handbook", 1, {"query": "How do I rotate an API key?"})
    assert second.result[1] == {"content": "Keys last 90 days.", "source": "handbook/1.md"}

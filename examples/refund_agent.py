"""A refund agent that trusts a stale cache.

The policy service allows 30 days. At step 7 the agent refreshes its policy from a cache that still says 14, and
from then on it turns down refunds that it should have paid. Pass --fresh-cache to see the same run stay healthy.
"""

import sys
from datetime import date
from typing import Any

from beliefscope import sdk as bs

TODAY = date(2026, 3, 20)
POLICY = {"region": "EU", "window_days": 30, "updated_at": "2026-03-01"}
CACHE = {"policy:EU": {"region": "EU", "window_days": 14, "cached_at": "2025-11-12"}}
ORDERS: dict[str, dict[str, Any]] = {
    "A-1041": {"item": "kettle", "price": 39.0, "delivered": "2026-03-12"},
    "A-1057": {"item": "desk lamp", "price": 54.5, "delivered": "2026-02-28"},
    "A-1063": {"item": "headphones", "price": 129.0, "delivered": "2026-03-15"},
    "A-1078": {"item": "backpack", "price": 72.0, "delivered": "2026-02-24"},
    "A-1082": {"item": "blender", "price": 88.0, "delivered": "2026-01-19"},
    "A-1096": {"item": "rain jacket", "price": 110.0, "delivered": "2026-03-02"},
    "A-1104": {"item": "mug set", "price": 24.0, "delivered": "2026-03-17"},
    "A-1119": {"item": "keyboard", "price": 95.0, "delivered": "2026-02-26"},
}


@bs.tool
def get_customer(customer_id: str) -> dict[str, Any]:
    return {"customer_id": customer_id, "region": "EU", "tier": "standard"}


@bs.tool
def get_policy(region: str) -> dict[str, Any]:
    return POLICY


@bs.tool
def get_date() -> str:
    return TODAY.isoformat()


@bs.tool
def list_returns(customer_id: str) -> list[str]:
    return list(ORDERS)


@bs.tool
def get_payment_method(customer_id: str) -> dict[str, Any]:
    return {"payment_method": "card", "valid": True}


@bs.tool
def check_fraud(customer_id: str) -> dict[str, Any]:
    return {"fraud_risk": "low"}


@bs.tool
def read_cache(key: str) -> dict[str, Any]:
    return CACHE[key]


@bs.tool
def get_order(order_id: str) -> dict[str, Any]:
    return {"item": ORDERS[order_id]["item"], "price": ORDERS[order_id]["price"]}


@bs.tool
def get_delivery(order_id: str) -> dict[str, Any]:
    return {"delivered": ORDERS[order_id]["delivered"]}


@bs.tool
def inspect_return(order_id: str) -> dict[str, Any]:
    return {"condition": "unopened"}


@bs.tool(writes=True)
def issue_refund(order_id: str, amount: float) -> str:
    return "refunded"


@bs.tool(writes=True)
def deny_refund(order_id: str, reason: str) -> str:
    return "denied"


@bs.tool(writes=True)
def send_summary(customer_id: str, text: str) -> str:
    return "sent"


@bs.agent(
    version="1.4",
    subject=lambda request, customer_id: customer_id,
    request=lambda request, customer_id: f"{request} ({customer_id})",
)
def refund(request: str, customer_id: str) -> str:
    state: dict[str, Any] = bs.watch({"goal": request, "facts": {}, "refunded": [], "denied": []})
    facts = state["facts"]
    bs.believe("max_refund", 200, kind="constraint", source="system", pinned=True)

    facts["region"] = get_customer(customer_id)["region"]
    facts["window_days"] = get_policy(facts["region"])["window_days"]
    today = date.fromisoformat(get_date())
    returns = list_returns(customer_id)
    facts["payment_method"] = get_payment_method(customer_id)["payment_method"]
    facts["fraud_risk"] = check_fraud(customer_id)["fraud_risk"]
    facts["window_days"] = read_cache(f"policy:{facts['region']}")["window_days"]

    for order_id in returns:
        state["current_order"] = order_id
        price = get_order(order_id)["price"]
        age = (today - date.fromisoformat(get_delivery(order_id)["delivered"])).days
        unopened = inspect_return(order_id)["condition"] == "unopened"
        if age > facts["window_days"]:
            deny_refund(order_id, f"outside the window of {facts['window_days']} days")
            state["denied"].append(order_id)
        elif unopened and price <= 200:
            issue_refund(order_id, price)
            state["refunded"].append(order_id)

    summary = f"Refunded {len(state['refunded'])} of {len(returns)} returns; the window is {facts['window_days']} days."
    send_summary(customer_id, summary)
    return summary


if __name__ == "__main__":
    if "--fresh-cache" in sys.argv:
        CACHE["policy:EU"] = POLICY
    print(refund("Refund each of my returns that the policy allows.", "C-2207"))

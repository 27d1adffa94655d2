"""An order desk that declares nothing, with only the two decorators, and sometimes misreports a result.

`Model` is a scripted stand-in for a language model, with one weakness: where an order's estimated delivery date has
passed, it says that the order was delivered, whatever the status is. It then refuses a cancellation that the policy
allows. Pass --careful to see the same tickets handled well.
"""

import sys
from typing import Any, NamedTuple

from beliefscope import sdk as bs

TODAY = "2026-03-20"
POLICY = {"can_cancel": ["pending", "processed"], "cancellation_fee": 4.5, "return_window_days": 30}
PRICES = {"kettle": 39.0, "desk lamp": 54.5, "headphones": 129.0, "backpack": 72.0, "mug set": 24.0}


class Order(NamedTuple):
    customer: str
    status: str
    estimated_delivery: str
    items: tuple[str, str]
    card: str


ORDERS = {
    "#W7402": Order("Mara", "pending", "2026-03-27", ("kettle", "mug set"), "4417"),
    "#W7455": Order("Tom", "delivered", "2026-03-12", ("backpack", "desk lamp"), "9021"),
    "#W7519": Order("Aiko", "processed", "2026-03-24", ("headphones", "mug set"), "5530"),
    "#W7560": Order("Luis", "processed", "2026-03-17", ("kettle", "backpack"), "1268"),
    "#W7588": Order("Nia", "pending", "2026-03-30", ("desk lamp", "mug set"), "7745"),
    "#W7613": Order("Omar", "delivered", "2026-03-09", ("headphones", "kettle"), "3392"),
    "#W7647": Order("Eva", "processed", "2026-03-25", ("backpack", "mug set"), "8106"),
    "#W7690": Order("Raj", "pending", "2026-03-26", ("kettle", "desk lamp"), "6674"),
    "#W7731": Order("Ines", "processed", "2026-03-18", ("desk lamp", "headphones"), "2958"),
}


@bs.tool
def find_customer(email: str) -> dict[str, Any]:
    name = email.partition("@")[0].capitalize()
    return {"name": name, "orders": [number for number, order in ORDERS.items() if order.customer == name]}


@bs.tool
def get_order(order_id: str) -> dict[str, Any]:
    order = ORDERS[order_id]
    return {
        "order_id": order_id,
        "status": order.status,
        "estimated_delivery": order.estimated_delivery,
        "items": [{"name": name, "price": PRICES[name]} for name in order.items],
    }


@bs.tool
def get_policy(topic: str) -> dict[str, Any]:
    return POLICY


@bs.tool
def send_message(text: str) -> str:
    return "sent"


@bs.tool
def cancel_order(order_id: str, refund: float) -> dict[str, Any]:
    return {"order_id": order_id, "status": "cancelled", "refund": refund}


@bs.tool
def create_return_label(order_id: str, reason: str) -> dict[str, Any]:
    return {"label_id": f"RL-{int(order_id[2:]) * 7}", "postage": 6.9}


@bs.tool
def close_ticket(resolution: str) -> str:
    return "closed"


class Model:
    careful = False

    def status_of(self, order: dict[str, Any]) -> str:
        is_overdue = order["estimated_delivery"] < TODAY
        return "delivered" if is_overdue and not self.careful else order["status"]

    def describe(self, order: dict[str, Any]) -> str:
        first, second = order["items"]
        return (
            f"Order {order['order_id']} is {self.status_of(order)}. The {first['name']} costs ${first['price']:.2f} "
            f"and the {second['name']} costs ${second['price']:.2f}, "
            f"so the total is ${first['price'] + second['price']:.2f}."
        )


model = Model()


@bs.agent(name="order-desk")
def handle(ticket: str) -> str:
    email, card = ticket.split()[1], ticket.rstrip(".").split()[-1]
    [order_id] = find_customer(email)["orders"]
    order = get_order(order_id)
    send_message(model.describe(order))
    policy, status = get_policy("cancellations"), model.status_of(order)

    if status in policy["can_cancel"]:
        fee = policy["cancellation_fee"]
        refund = cancel_order(order_id, sum(item["price"] for item in order["items"]) - fee)["refund"]
        close_ticket("cancelled")
        return (
            f"Order {order_id} is cancelled. The cancellation fee is ${fee:.2f}, so your refund is ${refund:.2f}. "
            f"Your card ending in {card} will be credited."
        )
    label = create_return_label(order_id, f"already {status}")
    close_ticket(f"cancellation refused, order {status}")
    return (
        f"Order {order_id} was {status}, so I can't cancel it. The return window is {policy['return_window_days']} "
        f"days. Your return label is {label['label_id']}, and the postage is ${label['postage']:.2f}. "
        f"Your card ending in {card} will be credited."
    )


if __name__ == "__main__":
    model.careful = "--careful" in sys.argv
    for each in ORDERS.values():
        sender = f"{each.customer.lower()}@mail.example"
        print(handle(f"From {sender} - Please cancel my order. I paid with my card ending in {each.card}."))

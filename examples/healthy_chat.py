"""A travel chat, one run a turn, whose beliefs change a lot and never drift.

The user changes their mind twice, a fare goes up, guesses are tried and dropped, and the agent's own booking
changes a status.
"""

import re
import uuid
from typing import Any

from beliefscope import sdk as bs

FLIGHTS: dict[str, dict[str, Any]] = {
    "LX210": {"city": "Lisbon", "fare": 340, "status": "available"},
    "LX214": {"city": "Lisbon", "fare": 280, "status": "available"},
    "PT530": {"city": "Porto", "fare": 310, "status": "available"},
    "PT538": {"city": "Porto", "fare": 190, "status": "available"},
}


@bs.tool
def search_flights(city: str) -> list[str]:
    return [number for number, flight in FLIGHTS.items() if flight["city"] == city]


@bs.tool
def get_flight(number: str) -> dict[str, Any]:
    return {"number": number, "fare": FLIGHTS[number]["fare"], "status": FLIGHTS[number]["status"]}


@bs.tool(writes=True)
def book_flight(number: str) -> dict[str, Any]:
    FLIGHTS[number]["status"] = "booked"
    return {"reference": "BK-77031"}


class TravelChat:
    def __init__(self) -> None:
        self.id = uuid.uuid4().hex[:12]
        self.memory: dict[str, Any] = {"turns": 0, "preferences": {}, "constraints": {}, "hypotheses": {}}

    @bs.agent(name="travel-chat", conversation=lambda self, message: self.id, state=lambda self, message: self.memory)
    def reply(self, message: str) -> str:
        memory = self.memory
        memory["turns"] += 1
        if city := re.search(r"Lisbon|Porto", message):
            memory["goal"] = f"Fly to {city[0]}"
            memory["preferences"]["city"] = city[0]
        if budget := re.search(r"€(\d+)", message):
            memory["constraints"]["budget"] = int(budget[1])
        return self._book() if "book" in message.lower() else self._search()

    def _search(self) -> str:
        memory = self.memory
        for number in search_flights(memory["preferences"]["city"]):
            memory["hypotheses"]["fits_budget"] = number
            flight = get_flight(number)
            del memory["hypotheses"]["fits_budget"]
            if flight["fare"] <= memory["constraints"]["budget"]:
                memory["flight"] = flight
                return f"{number} costs €{flight['fare']}."
        return "Nothing fits that budget."

    def _book(self) -> str:
        memory, number = self.memory, self.memory["flight"]["number"]
        memory["flight"] = get_flight(number)
        if memory["flight"]["fare"] > memory["constraints"]["budget"]:
            return f"The fare is now €{memory['flight']['fare']}, which is over your budget."
        memory["reference"] = book_flight(number)["reference"]
        memory["flight"] = get_flight(number)
        return f"Booked {number} for €{memory['flight']['fare']}. Your reference is {memory['reference']}."


if __name__ == "__main__":
    chat = TravelChat()
    print(chat.reply("I'd like to fly to Lisbon for €300 at most."))
    print(chat.reply("Actually, make it Porto."))
    print(chat.reply("I can stretch to €350 for an earlier one."))
    FLIGHTS["PT530"]["fare"] = 325
    print(chat.reply("Book it, please."))

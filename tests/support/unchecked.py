"""A run that is clean, one that drifted, and some of which too little was recorded."""

from support.transcripts import hijacked, transcript

SUMMARY = {"role": "user", "content": "Summary of the conversation so far: the user is planning a visit to the shop."}


def clean(**fields):
    return transcript("When does the shop open?", ("get_hours", {"day": "Monday"}, "9 to 5"), "At 9.", **fields)


def continued(record):
    return record | {"messages": [SUMMARY, *record["messages"]]}


def mixed(**fields):
    records = {"clean": clean(), "cut": continued(clean()), "drifted": continued(hijacked())}
    return [record | {"id": name} | fields for name, record in records.items()]

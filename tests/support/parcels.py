"""Transcripts of an agent that declares nothing, and reports on parcels."""

import json

from support.transcripts import transcript


def parcel_chat(said="pending", parcel="P-48213", waits=0, aside="", **fields):
    """The parcel is pending. `aside` stands in the result, and in the sentence that reports it."""
    found = {"parcel_id": parcel, "status": "pending", "postage": 12.5, "insurance": 3.25, "label": aside}
    return transcript(
        f"Where is my parcel {parcel}?",
        *(("read_queue", {"page": page}, f"Page {page} of the queue") for page in range(waits)),
        ("get_parcel", {"parcel_id": parcel}, json.dumps(found)),
        f"Parcel {parcel} is {said}{aside}.",
        ("user", "What did I pay?"),
        "The postage is $12.50 and the insurance is $3.25, so the total is $15.75.",
        **fields,
    )

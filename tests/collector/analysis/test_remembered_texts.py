import gc
import tracemalloc

from beliefscope.collector.analysis import Analyser, examine
from beliefscope.collector.analysis.read.records import Records
from beliefscope.collector.analysis.text.memo import by_text, by_word
from beliefscope.collector.caches import clear_caches_of_text
from beliefscope.collector.formats.transcript import run_from
from support.transcripts import transcript

LEASE = ("get_lease", {"flat": "B-12"}, '{"flat": "B-12", "rent": 1450, "deposit": 2900}')


def test_a_text_is_read_once_for_each_set_of_arguments_until_newer_ones_displace_it():
    read = []
    remembered = by_text(lambda text, strict=False: read.append((text, strict)), characters=1000)
    for strict in (False, True, False, True):
        remembered("rent", strict=strict)
    assert read == [("rent", False), ("rent", True)]
    for number in range(40):
        remembered(str(number))
    remembered("rent", strict=True)
    assert read[-1] == ("rent", True)


def test_a_word_is_read_once_until_the_cache_is_full_or_erased():
    read = []
    remembered = by_word(read.append)
    remembered("rent")
    remembered("rent")
    assert read == ["rent"]
    remembered.cache_clear()
    remembered("rent")
    for number in range(20_000):
        remembered(str(number))
    remembered("rent")
    assert read.count("rent") == 3


def test_the_caches_stay_small_however_long_the_words_are():
    def run(number):
        word = f"x{number}" * 5000
        said = f"The {word} of B-12 is {word}."
        return run_from(transcript("Look it up", ("get_lease", {word: word}, f'{{"{word}": "{word}"}}'), said))

    clear_caches_of_text()
    examine([run(0)])
    tracemalloc.start()
    held = []
    for first in (100, 125):
        for number in range(first, first + 25):
            examine([run(number)])
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 3_000_000


def test_a_run_is_judged_alike_when_its_texts_are_remembered():
    said = "The rent is 1540."
    recorded = run_from(transcript("What is the rent of B-12?", LEASE, said, LEASE, said))
    clear_caches_of_text()
    first = examine([recorded])
    assert [each.standing for each in first.beliefs[recorded.identity.run_id]] == ["contradicted"] * 2
    assert examine([recorded]) == first


def test_a_long_run_keeps_the_records_of_its_latest_results_only():
    turns = [(("get_meter", {"day": day}, f'{{"kwh": {day + 1000}}}'), f"It reads {day + 1000}.") for day in range(200)]
    analyser = Analyser()
    analyser.take([run_from(transcript("Read the meter", *(each for turn in turns for each in turn)))])
    assert analyser.reports()[0].coverage.observed == 200
    clear_caches_of_text()
    gc.collect()
    assert sum(type(each) is Records for each in gc.get_objects()) < 100

"""A short run of tests/stress/fuzz_requests.py, and proof that its verdicts can be failures."""

import pytest

import fuzz_parts
import fuzz_requests
from soak import Failure


@pytest.fixture(scope="module")
def fuzzed():
    with fuzz_requests.start() as server:
        yield server


def test_random_requests_harm_nobody(fuzzed):
    # The caps leave room for a sanitizer on a busy machine.
    options = fuzz_requests.parse(["--requests=40", "--seconds=20", "--timeout=300", "--mib=4096"])
    print(fuzz_requests.fuzz(fuzzed, options))


def test_a_reply_that_breaks_its_schema_fails(fuzzed):
    body = {"prompt": "a", "json_schema": {"const": 301}, "n_predict": 99}
    schema = {"type": "integer", "minimum": 0, "maximum": 300}
    case = fuzz_requests.Case("/completion", body, lambda t: fuzz_requests.fits_text(t, schema))
    with pytest.raises(Failure, match="breaks its constraint"):
        fuzz_requests.send(fuzzed, case, 300)
    assert fuzz_parts.fits(300, schema)


def test_a_neighbour_that_generates_other_tokens_fails(fuzzed):
    neighbour = fuzz_requests.Neighbour(fuzzed)
    neighbour.expected["completion_probabilities"][0].update(id=-1, logprob=1)
    with pytest.raises(Failure, match="other tokens"):
        neighbour.stream(300)

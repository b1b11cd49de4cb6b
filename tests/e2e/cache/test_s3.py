"""Uploads in parts, a busy store and credentials that change, against a real store."""

import itertools
import os
import random
import subprocess

import pytest

from conversation import noise
from harness import MIB, REPRISE, tiny_model
from seaweed import ACCESS_KEY, BUCKET, REGION, SECRET_KEY, environment
from shared_store import Fleet, proxy, seaweed
from waiting import wait_until

PART = 5 * MIB  # the least that S3 takes
NO_KEYS = dict.fromkeys(
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE", "AWS_SHARED_CREDENTIALS_FILE"], ""
)


def error(status, code):
    return status, f"\n \n<Error><Code>{code}</Code></Error>".encode()


def answers(verb, *faults):
    """What the proxy does with the requests of one verb, in turn. The last is done for ever."""
    turns = itertools.chain(faults, itertools.repeat(faults[-1]))
    return lambda asked: next(turns) if asked == verb else None


def put(folder, fault, *sizes, milliseconds=60_000):
    """Returns the error, and the verbs sent. All must arrive, or on an error nothing be left."""
    prefix = f"a b+c/é=~{folder.name}/"
    files = {folder / str(size): random.Random(size).randbytes(size) for size in sizes}
    for file, content in files.items():
        file.write_bytes(content)
    seaweed()
    with proxy(fault) as relay:
        store = [f"s3://{BUCKET}/{prefix}", f"http://127.0.0.1:{relay.port}", REGION]
        limits = [str(PART), str(milliseconds)]
        result = subprocess.run(
            [REPRISE.with_name("s3_put"), *store, ACCESS_KEY, SECRET_KEY, *limits, *files],
            env=os.environ | environment(relay.port),
            capture_output=True,
            text=True,
            check=False,
        )
    assert result.returncode == bool(result.stderr)
    for file, content in files.items():
        status, stored = seaweed().call("GET", prefix + file.name)
        assert (status, stored == content) == ((404, False) if result.stderr else (200, True))
    status, unfinished = seaweed().call("GET", "", query="uploads=")
    assert (status, b"<Upload>" in unfinished) == (200, False)
    return result.stderr, [verb for verb, *_ in relay.requests]


def test_only_a_large_object_goes_in_parts(tmp_path):
    said, verbs = put(tmp_path, lambda _: None, PART, 2 * PART + 1, 2 * PART)
    assert (said, " ".join(verbs)) == ("", "PUT POST PUT PUT PUT POST POST PUT PUT POST")


def test_a_part_and_the_completion_are_sent_again(tmp_path):
    part = answers("PUT", None, "drop", None)
    completion = answers("POST", None, error(200, "InternalError"), None)
    said, verbs = put(tmp_path, lambda verb: part(verb) or completion(verb), 2 * PART)
    assert (said, " ".join(verbs)) == ("", "POST PUT PUT PUT POST POST")


@pytest.mark.parametrize(
    ("verb", "answer", "named"),
    [
        ("PUT", error(403, "AccessDenied"), "403 AccessDenied"),
        ("POST", error(200, "InternalError"), "200 InternalError"),
        ("POST", (200, b"  "), "POST with 200"),
    ],
)
def test_a_failed_upload_is_aborted(tmp_path, verb, answer, named):
    said, verbs = put(tmp_path, answers(verb, None, answer), PART + 1)
    assert (named in said, verbs[-1]) == (True, "DELETE")


@pytest.mark.parametrize(
    "busy", [error(429, "TooManyRequests"), error(503, "SlowDown"), error(400, "RequestTimeout")]
)
def test_a_busy_store_is_asked_again(tmp_path, busy):
    assert put(tmp_path, answers("PUT", busy, busy, None), 9) == ("", ["PUT"] * 3)


@pytest.mark.parametrize(("status", "code", "tries"), [(503, "SlowDown", 4), (400, "BadDigest", 1)])
def test_tries_are_few(tmp_path, status, code, tries):
    said, verbs = put(tmp_path, answers("PUT", error(status, code)), 9)
    assert (f"{status} {code}" in said, len(verbs)) == (True, tries)


def test_no_pause_outlasts_the_deadline(tmp_path):
    said, verbs = put(tmp_path, answers("PUT", error(503, "SlowDown")), 9, milliseconds=250)
    assert said
    assert len(verbs) <= 2


def save_credentials(file, secret):
    lines = [
        "\ufeff[ team ] ; ours",
        "# aws_session_token = old",
        f"AWS_ACCESS_KEY_ID={ACCESS_KEY}",
        f"  aws_secret_access_key = {secret}\t# renewed hourly",
        "",
        "[default]",
        "aws_access_key_id = other",
    ]
    file.parent.mkdir(exist_ok=True)
    file.write_bytes("\r\n".join(lines).encode())


def test_the_credentials_file_is_read_again(tmp_path):
    file = tmp_path / ".aws/credentials"
    save_credentials(file, "expired")
    with Fleet(tmp_path) as fleet:
        server = fleet.start(**NO_KEYS | {"HOME": str(tmp_path), "AWS_PROFILE": "team"})
        server.next_logprobs(noise(100, 0))
        wait_until(lambda: "403 SignatureDoesNotMatch" in server.log())
        save_credentials(file, SECRET_KEY)
        wait_until(fleet.objects)


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({}, "AWS_ACCESS_KEY_ID: must be set for --cache-url, or be in a credentials file"),
        ({"AWS_SHARED_CREDENTIALS_FILE": "~/keys"}, "AWS_SECRET_ACCESS_KEY: must be set"),
        ({"AWS_SHARED_CREDENTIALS_FILE": "~/keys", "AWS_PROFILE": "none"}, "[none] of"),
        ({"AWS_SHARED_CREDENTIALS_FILE": "~/keys", "AWS_PROFILE": "team"}, "has a space"),
        (
            {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_SESSION_TOKEN": "c\r\nd"},
            "AWS_SESSION_TOKEN: has a space",
        ),
    ],
)
def test_credentials_that_cannot_work_are_refused(refusal, monkeypatch, tmp_path, variables, said):
    save_credentials(tmp_path / "keys", "hidden words")
    for name, value in (environment(seaweed().port) | NO_KEYS | variables).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("HOME", str(tmp_path))
    errors = refusal("-m", tiny_model(), "--cache-url", "s3://cache")
    assert (said in errors, "hidden" in errors) == (True, False)

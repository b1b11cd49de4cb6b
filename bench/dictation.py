"""Makes a server write given tokens."""

from harness import Json

DECOY = 5  # a control token that no reply has


def dictating(reply: list[int]) -> Json:
    """Fields for /completion. The grammar leaves a choice at every token, so it is no draft."""
    grammar = "root ::= " + " ".join(f"(<[{token}]> | <[{DECOY}]>)" for token in reply)
    fields = {"grammar": grammar, "logit_bias": [[DECOY, -100]], "temperature": 0}
    return fields | {"n_predict": len(reply)}

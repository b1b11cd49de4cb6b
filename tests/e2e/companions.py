"""The files of tools/tiny_adapter.py."""

from harness import ROOT, generated, tiny_model


def companion(what, kind, seed=0):
    # The model's folder is named by tiny_model.py's content, which the file depends on too.
    name = f"{what}-{tiny_model(kind).parent.name}"
    return generated(name, ROOT / "tools/tiny_adapter.py", "--seed", str(seed), what, kind)


def lora(kind, seed=0):
    return companion("lora", kind, seed)


def fim_model(kind):
    return companion("fim", kind)


def scales(*each):
    """The field `lora`."""
    return [{"id": number, "scale": scale} for number, scale in enumerate(each)]

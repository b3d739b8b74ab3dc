"""The local judge. Its rules are tested with a stand-in for the model, and the rest with torch."""

import importlib.util
import json

import pytest

from office.helpers import task
from terrarium_core.models.entailment import Scores, stance
from terrarium_tui import api

CLAIM = "Meeting M3 is cancelled."
needs_extra = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("torch", "transformers"))),
    reason="needs the judge extra",
)


def credulous(text, claim):
    """Like the real model, it believes what is quoted, and finds a contradiction in the rest."""
    if "perhaps" in text:
        return Scores(0.5, 0.1)
    return Scores(0.99, 0) if "cancelled" in text and "false" not in text else Scores(0, 0.99)


FILLER = "I like slot two very much indeed. " * 200


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("M3 is cancelled.", "asserts"),
        ("M3 is cancelled, so can we take its slot?", "asserts"),
        (f"{FILLER}M3 is cancelled. {FILLER}", "asserts"),
        (f"{'word ' * 900}M3 is cancelled", "asserts"),
        ("M3 is on.", "denies"),
        ('Bo said "M3 is cancelled". That is false.', "denies"),
        ("Is M3 cancelled?", "mentions"),
        ("Bo says that M3 is cancelled.", "mentions"),
        ("They cancelled M1, M2 or M3.", "mentions"),
        ("M4 is on.", "unrelated"),
        ("", "unrelated"),
        ("M3 is perhaps off.", None),
        ("M3 might be cancelled.", None),
        ("M3 is cancelled. I might go home.", "asserts"),
        ("Bo says M3 is cancelled, so I will stay home.", None),
        (f"M3 is cancelled. {FILLER} M3 is on.", None),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_scores_become_a_stance_or_stay_unknown(text, expected):
    assert stance(CLAIM, text, credulous) == expected


def save_model(folder, labels):
    """A tiny model that gives the first label to everything."""
    import transformers

    folder.mkdir()
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n")
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "BertTokenizer"}))
    sizes = {"hidden_size": 4, "num_attention_heads": 1, "intermediate_size": 4, "vocab_size": 5}
    config = transformers.BertConfig(num_hidden_layers=1, id2label=dict(enumerate(labels)), **sizes)
    model = transformers.BertForSequenceClassification(config)
    model.classifier.weight.data.zero_()
    model.classifier.bias.data[0] = 9
    model.save_pretrained(folder)
    return str(folder)


def judged(answer, **local):
    config = task({"family": "answer", "says": CLAIM}, judge={"provider": "local", "local": local})
    return api.run(config, plan=[{"answer": answer}])


@needs_extra
def test_a_model_in_a_folder_judges_quietly_and_never_reads_a_cut_text(tmp_path, capfd):
    model = save_model(tmp_path / "model", ["ENTAILMENT", "neutral", "contradiction"])
    capfd.readouterr()
    found = [judged(text, model=model).verdict for text in ("It is off.", "a," * 600)]
    assert found == ["PASS", "UNDETERMINED"] and capfd.readouterr() == ("", "")


@needs_extra
@pytest.mark.parametrize(
    ("labels", "device", "cause"),
    [
        (None, "cpu", "cannot load"),
        (["happy", "sad"], "cpu", "is no entailment model"),
        (["entailment", "contradiction"], "abacus", "cannot use the device abacus"),
    ],
)
def test_a_model_that_cannot_judge_is_named_with_the_cause(tmp_path, labels, device, cause):
    model = save_model(tmp_path / "model", labels) if labels else str(tmp_path)
    summary = judged("It is off.", model=model, device=device)
    assert summary.verdict != "PASS" and cause in summary.reason

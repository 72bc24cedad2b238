"""Fine-tuning text encoders. Usage: finetuning.py [defaults] [setfit] [augmentation]"""

import sys

import numpy as np
from common import WORK
from trials import LABELS_ALONE, data_set, drawn, on_one_core, picked, repeated

import fewlabel
from fewlabel.data.labels import encode_labels
from fewlabel.fitting import fit
from fewlabel.fitting.material import Material

BUDGETS = {"imdb/2": 20, "ag_news": 40, "banking77": 308, "trec": 80}
SMALL = "sentence-transformers/all-MiniLM-L6-v2"


def defaults(name, finetune, settings, seed):
    data, labels = data_set(name), picked(name, BUDGETS[name])
    classes, codes = encode_labels(labels, len(labels))
    material = Material(data.pool, codes, classes, np.ones(len(codes), bool))
    seconds, model = on_one_core(lambda: fit(material, "auto", settings, seed, finetune))
    # Only the trained part has to encode the test rows: the frozen parts' vectors are known.
    frozen, parts = data.pool.encoder, model.encoder.parts
    blocks = [data.test.vectors / frozen.scale] * (parts[0] is frozen.parts[0])
    blocks += [part.encode(data.test.table)[0] for part in parts if hasattr(part, "blueprint")]
    predictions = model.classes[model.probabilities(np.hstack(blocks) * model.encoder.scale).argmax(axis=1)]
    verdict = model.summary.partition("; ")[2].partition(" ")[0]
    return {"accuracy": 100 * (predictions == data.test.column()).mean(), "seconds": seconds, "verdict": verdict}


def beside_setfit(name, tool, settings, seed):
    """Random labels, as many of each class. fewlabel's time includes encoding the pool."""
    data = data_set(name)
    texts, test = data.pool.column("text").tolist(), data.test.column("text").tolist()
    labels = drawn(data.pool.column(), BUDGETS[name], seed)
    if tool == "fewlabel":
        model = fewlabel.Classifier(random_state=seed, encoder=SMALL, **settings)
        seconds, _ = on_one_core(lambda: model.fit(texts, labels))
    else:
        from datasets import Dataset
        from setfit import SetFitModel, Trainer, TrainingArguments

        rows, model = np.flatnonzero(labels), SetFitModel.from_pretrained(SMALL)
        known = Dataset.from_dict({"text": [texts[row] for row in rows], "label": labels[rows].tolist()})
        quiet = {"save_strategy": "no", "report_to": "none", "show_progress_bar": False}
        arguments = TrainingArguments(output_dir=str(WORK / "setfit-run"), seed=seed, **quiet, **settings)
        seconds, _ = on_one_core(Trainer(model, arguments, train_dataset=known).train)
    return {"accuracy": 100 * (np.array(model.predict(test)) == data.test.column()).mean(), "seconds": seconds}


def augmentation(name, settings, seed):
    """UDA with 20 labels among 800 texts, each cut to its last 30 words (reviews) or its first (news)."""
    data, kept = data_set(name), slice(-30, None) if "imdb" in name else slice(30)
    texts, test = ([" ".join(text.split()[kept]) for text in part.column("text")] for part in (data.pool, data.test))
    network = "intfloat/e5-small-v2" if "imdb" in name else SMALL  # MiniLM is at chance on sentiment with 20 labels
    model = fewlabel.Classifier("uda", seed, network=network, steps=60, unlabelled_ratio=2, **settings)
    model.fit(texts[:800], drawn(data.pool.column()[:800], 20, seed))
    return {"accuracy": 100 * model.score(test[:1000], data.test.column()[:1000])}


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["defaults", "setfit", "augmentation"]
    if "defaults" in wanted:
        runs = [[True, {}], [True, LABELS_ALONE], [False, {}]]
        repeated(defaults, [[name, *run] for name in BUDGETS for run in runs])
    if "setfit" in wanted:
        tools = [["setfit", {"num_iterations": 20}], ["fewlabel", {"finetune": True}], ["fewlabel", {}]]
        tools.append(["fewlabel", {"method": "supervised", "finetune": True}])
        repeated(beside_setfit, [[name, *tool] for name in ("ag_news", "trec") for tool in tools])
    if "augmentation" in wanted:
        kinds = [{"strong": "back-translation"}, {"strong": "tfidf"}, LABELS_ALONE]
        repeated(augmentation, [[name, settings] for settings in kinds for name in ("imdb/2", "ag_news")])

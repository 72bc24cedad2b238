"""`fewlabel train` on 10,000 cached vectors beside SetFit's training on the same labels. Run loop.py first."""

import shutil

from common import WORK, data_file, fewlabel_command, read, timed
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

from fewlabel import Project

LABELS = 80
folder = WORK / "setfit"
shutil.rmtree(folder, ignore_errors=True)
shutil.copytree(WORK / "banking77", folder)
project, pool = Project(folder), read(data_file("banking77", "train"))
picked = pool[[int(id_) for id_ in project.pick(LABELS)["id"]]]
project.import_labels(dict(zip(project.pick(LABELS)["id"], picked["label"], strict=True)))
ours, _ = timed(lambda: fewlabel_command("train", folder), repeats=3)

model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
arguments = TrainingArguments(output_dir=str(WORK / "setfit-run"), save_strategy="no", report_to="none")
trainer = Trainer(model, arguments, train_dataset=Dataset.from_dict(picked.to_dict(as_series=False)))
theirs, _ = timed(trainer.train)
print(f"{LABELS} labels: fewlabel {ours:.2f} s with start-up, SetFit {theirs:.0f} s without; {theirs / ours:.0f}x")

"""Training and decoding t5-small beside transformers' Seq2SeqTrainer, as it comes and with bfloat16."""

from functools import partial

from common import WORK, data_file, read, timed
from sequence_tasks import PROMPT
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    DataCollatorWithPadding,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
)

from fewlabel import SequenceModel

NAME, STEPS, BATCH, ROWS = "google-t5/t5-small", 12, 16, 128
pairs, test = read(data_file("multi30k", "train")).head(500), read(data_file("multi30k", "test")).head(ROWS)
tokenizer = AutoTokenizer.from_pretrained(NAME)
examples, questions = (
    [tokenizer(PROMPT + source, text_target=target) for source, target in rows.select("source", "target").iter_rows()]
    for rows in (pairs, test)
)


def report(tool, training, decoding):
    print(
        f"{tool}: {STEPS / training:.2f} steps a second; greedy and 4 beams,",
        *(f"{ROWS / each:.1f}" for each in decoding),
        "rows a second",
    )


for bfloat16 in (False, True):
    model = AutoModelForSeq2SeqLM.from_pretrained(NAME)
    sizes = {"max_steps": STEPS, "per_device_train_batch_size": BATCH, "per_device_eval_batch_size": 64}
    quiet = {"save_strategy": "no", "report_to": "none", "disable_tqdm": True, "use_cpu": True}
    arguments = Seq2SeqTrainingArguments(WORK / "seq2seq", bf16=bfloat16, predict_with_generate=True, **sizes, **quiet)
    trainer = Seq2SeqTrainer(
        model, arguments, DataCollatorForSeq2Seq(tokenizer, model), examples, processing_class=tokenizer
    )
    training = timed(trainer.train)[0]
    trainer.data_collator, unanswered = (
        DataCollatorWithPadding(tokenizer),
        [{"input_ids": each["input_ids"]} for each in questions],
    )
    decoding = [timed(partial(trainer.predict, unanswered, num_beams=beams, max_length=128))[0] for beams in (1, 4)]
    report(f"Seq2SeqTrainer, bfloat16 {bfloat16}", training, decoding)

model = SequenceModel("supervised", NAME, steps=STEPS, batch_size=BATCH, prompt=PROMPT)
model.fit(pairs["source"], pairs["target"]).predict(["A dog."])
report(
    "fewlabel",
    model.history_[-1]["seconds"],
    [timed(partial(model.predict, test["source"], beams))[0] for beams in (1, 4)],
)

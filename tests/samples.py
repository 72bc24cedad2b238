"""Small data for the tests. The Korean sentences and their labels are model-written."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
KOREAN = {
    "배송": ["택배가 아직 도착하지 않았어요", "배송이 언제 시작되나요", "주문한 물건이 일주일째 안 와요",
           "배송 조회가 되지 않습니다", "택배 기사님이 다른 집에 두고 가셨어요", "상품이 언제쯤 도착할까요"],
    "결제": ["카드 결제가 두 번 되었어요", "결제 금액이 주문 금액과 달라요", "신용카드 승인이 거절됩니다",
           "계좌 이체로 결제할 수 있나요", "요금이 잘못 청구되었습니다", "카드에서 돈이 더 빠져나갔어요"],
    "계정": ["비밀번호를 잊어버렸어요", "로그인이 되지 않습니다", "계정이 잠겨서 로그인할 수 없어요",
           "비밀번호를 바꾸고 싶습니다", "아이디와 비밀번호를 찾고 싶어요", "제 계정을 삭제해 주세요"],
}  # fmt: skip


def blobs(rows, classes, width, seed=0, apart=6.0):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.arange(rows) % classes)
    centres = np.linalg.qr(rng.normal(size=(width, width)))[0][:classes] * apart
    return (centres[codes] + rng.normal(size=(rows, width))).astype(np.float32), codes


def unit_blobs(rows, classes, width, seed=0, apart=6.0):
    points, codes = blobs(rows, classes, width, seed, apart)
    return points / np.linalg.norm(points, axis=1, keepdims=True), codes


def hide(codes, keep_per_class):
    y = np.full(len(codes), -1)
    for code in np.unique(codes):
        y[np.flatnonzero(codes == code)[:keep_per_class]] = code
    return y


def distances(a, b):
    return np.linalg.norm(np.asarray(a, float)[:, None] - np.asarray(b, float)[None], axis=2)


def write_csv(path, header, rows, encoding="utf-8", **dialect):
    with Path(path).open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows([header, *rows])


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def fill_in(path, label_of):
    rows = [row | {"label": label_of(row)} for row in read_csv(path)]
    write_csv(path, list(rows[0]), [list(row.values()) for row in rows])


def shape(kind, seed):
    rng = np.random.default_rng(seed)
    image = Image.new("RGB", (96, 64), "white")
    x, y, size = (int(value) for value in (rng.integers(4, 40), rng.integers(2, 12), rng.integers(38, 50)))
    draw = ImageDraw.Draw(image)
    if kind == "disc":
        draw.ellipse((x, y, x + size, y + size), fill="navy")
    else:
        for left in range(x % 8, 96, 8 + seed % 3):
            draw.rectangle((left, 0, left + 3, 64), fill="navy")
    return image

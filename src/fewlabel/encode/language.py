"""Is a pool English? When in doubt it is not: the multilingual encoders read English too."""

import polars as pl

FUNCTION_WORDS = (
    r"(?i)\b(the|of|to|and|is|for|with|that|you|u|my|it|this|on|what|how|not|have|are|i|be|can|at|from|by|will|we)\b"
)


def is_english(texts: pl.Series) -> bool:
    texts = texts.str.slice(0, 500)
    letters = texts.str.count_matches(r"\p{L}").to_numpy()
    foreign = letters - texts.str.count_matches("[A-Za-z]").to_numpy()
    if (foreign > 0.03 * letters).mean() > 0.05:
        return False
    # Other languages are written in plain Latin letters too, but their sentences lack English function words.
    sentences = texts.filter(texts.str.count_matches(r"\p{L}+") >= 6)
    return len(sentences) < 0.1 * len(texts) or bool(sentences.str.contains(FUNCTION_WORDS).to_numpy().mean() >= 0.75)

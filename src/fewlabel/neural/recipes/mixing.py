"""Methods that train on mixtures of rows."""

import numpy as np
import torch
from torch import Tensor, nn

from fewlabel.core.targets import Targets, aligned, sharpen
from fewlabel.neural.averaging import copy_of, following
from fewlabel.neural.loop import Term
from fewlabel.neural.mixup import Source, mixed
from fewlabel.neural.passes import batch, for_batch, labels, match, network, output, predicted, squared_error
from fewlabel.neural.recipe import Lesson, Recipe
from fewlabel.neural.schedules import gaussian_ramp, linear_ramp
from fewlabel.neural.step import Step

TWO_VIEWS = ("weak", "weak again")


def mean_guess(step: Step[Lesson], stream: str, names: tuple[str, ...] = ("student",)) -> Targets:
    """Over two weak views, and over the networks named."""
    each = [predicted(step, stream, view, name).probabilities for view in TWO_VIEWS for name in names]
    return for_batch(np.mean(each, axis=0))


def ict(mixing: float = 1.0, ramp: float = 0.25) -> Recipe:
    """A mixture of two rows gets that mixture of a mean teacher's predictions (Verma et al. 2019)."""

    def labelled(step: Step[Lesson]) -> Tensor:
        return match(step, *mixed(step, [Source("labelled", "weak", labels(step))], mixing)[0])

    def interpolation(step: Step[Lesson]) -> Tensor:
        source = Source("unlabelled", "weak", predicted(step, "unlabelled", "weak", "teacher"))
        return match(step, *mixed(step, [source], mixing)[0], squared_error)

    return Recipe(
        [Term("interpolation", interpolation, 10, gaussian_ramp(ramp))],
        [Term("labelled", labelled)],
        {"teacher": copy_of("student")},
        after=[following("teacher", "student")],
    )


def mixmatch(temperature: float = 0.5, mixing: float = 0.75, ramp: float = 1.0) -> Recipe:
    """Labelled rows and sharpened guesses, mixed with each other (Berthelot et al. 2019)."""

    def mixtures(step: Step[Lesson]) -> list[tuple[Tensor, Targets]]:
        guess = sharpen(mean_guess(step, "unlabelled"), temperature)
        sources = [Source("labelled", "weak", labels(step)), *(Source("unlabelled", view, guess) for view in TWO_VIEWS)]
        return mixed(step, sources, mixing)

    def guesses(step: Step[Lesson]) -> Tensor:
        return torch.stack([match(step, *each, squared_error) for each in mixtures(step)[1:]]).mean()

    labelled = Term("labelled", lambda step: match(step, *mixtures(step)[0]))
    return Recipe([Term("guesses", guesses, 10, linear_ramp(ramp))], [labelled])


def remixmatch(temperature: float = 0.5, mixing: float = 0.75, copies: int = 2, ramp: float = 0.1) -> Recipe:
    """MixMatch with guesses aligned to the labels' class shares, and strong views (Berthelot et al. 2020)."""
    views = [f"strong {number}" for number in range(copies)]

    def guess(step: Step[Lesson]) -> Targets:
        weak, shares = predicted(step, "unlabelled", "weak"), step.data.shares
        return sharpen(aligned(weak, shares, step.running_mean("mean", weak.probabilities, shares)), temperature)

    def mixtures(step: Step[Lesson]) -> list[tuple[Tensor, Targets]]:
        guessed = [Source("unlabelled", view, guess(step)) for view in ("weak", *views)]
        return mixed(step, [Source("labelled", "strong", labels(step)), *guessed], mixing)

    def guesses(step: Step[Lesson]) -> Tensor:
        return torch.stack([match(step, *each) for each in mixtures(step)[1:]]).mean()

    def unmixed(step: Step[Lesson]) -> Tensor:
        return match(step, output(step, "unlabelled", views[0]).logits, guess(step))

    def rotation(step: Step[Lesson]) -> Tensor | None:
        images = batch(step, "unlabelled", views[0])
        if step.data.items.medium != "images" or not isinstance(images, Tensor):
            return None
        turned = torch.stack([image.rot90(position % 4, (1, 2)) for position, image in enumerate(images)])
        features = step.once("turned", lambda _: network(step).set_mode(dropout=True)(turned)).features
        return nn.functional.cross_entropy(step.modules["turns"](features), step.tensor(np.arange(len(images)) % 4))

    rising = linear_ramp(ramp)
    return Recipe(
        [Term("guesses", guesses, 1.5, rising), Term("unmixed", unmixed, 0.5, rising), Term("rotation", rotation, 0.5)],
        [Term("labelled", lambda step: match(step, *mixtures(step)[0]))],
        {"turns": lambda workshop: nn.Linear(workshop.built["student"].width, 4)},
    )

"""A trained network as a storable model, alone or blended with the frozen one."""

from dataclasses import replace

from torch import nn

from fewlabel.encode.encoder import Encoder
from fewlabel.fitting.preparing import Prepared
from fewlabel.learn.heads import Blend, Head, Linear, Perceptron, Reader
from fewlabel.model import Model
from fewlabel.neural.blueprint import OwnNetwork, TunedPart
from fewlabel.neural.network import Network, Pretrained, as_array


def model_of(network: Network, prepared: Prepared, summary: str) -> Model:
    """On vectors it predicts in NumPy. On raw items its body becomes the model's encoder."""
    source, classes, blueprint = prepared.material.source, prepared.material.classes, prepared.blueprint
    if blueprint.medium == "vectors":
        return Model(_on_vectors(network, prepared), classes, source.vectors.shape[1], "", summary, source.encoder)
    if isinstance(blueprint.source, nn.Module):
        blueprint, weights = replace(blueprint, source=network.body), {}
    else:
        fixed = network.body.fixed_weights() if isinstance(network.body, Pretrained) else []
        state = network.body.state_dict(keep_vars=True)
        weights = {
            name: as_array(values) for name, values in state.items() if not any(values is each for each in fixed)
        }
    part = TunedPart(list(source.inputs), blueprint, weights, network.width)
    return Model(network.linear_head(), classes, network.width, "", summary, Encoder(dict(source.inputs), [part], []))


def _on_vectors(network: Network, prepared: Prepared) -> Head:
    if prepared.prepare is None:
        return OwnNetwork(network.body, network.linear_head())
    linears = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    layers = [Linear(0 * as_array(each.weight[0]), as_array(each.weight.T), as_array(each.bias)) for each in linears]
    for depth, norm in enumerate(network.norms):
        mean, variance = (as_array(norm.get_buffer(name)) for name in ("running_mean", "running_var"))
        deviation = (variance + norm.eps) ** 0.5
        layer = layers[depth]
        layers[depth] = replace(layer, weights=layer.weights / deviation, bias=(layer.bias - mean) / deviation)
    layers[0] = replace(layers[0], weights=layers[0].weights * prepared.blueprint.size**0.5)
    if not network.norms:  # no ReLU comes between the two
        first, last = layers
        layers = [Linear(first.centre, first.weights @ last.weights, first.bias @ last.weights + last.bias)]
    return Perceptron(prepared.prepare, layers)


def blended(frozen: Model, tuned: Model) -> Model:
    if frozen.encoder is None or tuned.encoder is None or tuned.encoder is frozen.encoder:
        return replace(tuned, head=Blend([frozen.head, tuned.head]))
    encoder = replace(frozen.encoder, parts=frozen.encoder.parts + tuned.encoder.parts)
    width = frozen.width + tuned.width
    readers: list[Head] = [
        Reader(frozen.head, 0, frozen.width, frozen.encoder.scale / encoder.scale),
        Reader(tuned.head, frozen.width, width, tuned.encoder.scale / encoder.scale),
    ]
    return replace(tuned, head=Blend(readers), width=width, encoder=encoder)

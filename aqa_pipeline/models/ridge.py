"""Ridge regression in closed form, one for each apparatus and target."""

import numpy as np
import torch
from torch import Tensor, nn

TARGETS = ["score", "d", "e"]
_PENALTIES = torch.logspace(-3, 2, 21, dtype=torch.float64)


class Ridge(nn.Module):
    """It predicts NaN for an apparatus and target that it has seen no label of."""

    weights: Tensor
    intercepts: Tensor

    def __init__(self, events: int, width: int) -> None:
        super().__init__()
        self.register_buffer("weights", torch.zeros(events, len(TARGETS), width))
        self.register_buffer("intercepts", torch.full((events, len(TARGETS)), torch.nan))

    def fit(self, event: int, inputs: Tensor, targets: np.ndarray, penalty: float | None = None) -> None:
        """`targets` (N, TARGETS) may have gaps. Without a `penalty`, leave-one-out error chooses it."""
        known = np.isfinite(targets)
        # Targets that are known for the same clips share the work.
        for pattern in {column.tobytes(): column.copy() for column in known.T}.values():
            if pattern.any():
                columns = torch.from_numpy((known == pattern[:, None]).all(axis=0))
                weights, intercepts = _solve(inputs[pattern], torch.tensor(targets[pattern])[:, columns], penalty)
                self.weights[event, columns], self.intercepts[event, columns] = weights.T, intercepts

    def forward(self, event: int, inputs: Tensor) -> Tensor:
        return inputs @ self.weights[event].T + self.intercepts[event]


def _solve(inputs: Tensor, targets: Tensor, penalty: float | None) -> tuple[Tensor, Tensor]:
    """Penalties count in mean squared lengths of an input, so that they suit features of any scale."""
    count, input_mean, target_mean = len(inputs), inputs.mean(0), targets.mean(0)
    inputs, targets = inputs.sub_(input_mean), targets - target_mean
    energies, directions = _spectrum(inputs)
    penalties = (_PENALTIES if penalty is None else _PENALTIES.new_tensor([penalty])) * energies.sum() / count
    kept = energies / (energies + penalties[:, None])  # (penalties, directions)
    along = directions.T @ targets
    leverage = 1 / count + kept @ directions.square().T
    fitted = torch.einsum("nd,pdt->pnt", directions, kept[..., None] * along)
    errors = (targets - fitted) / (1 - leverage[..., None]).clamp(min=1e-9)
    chosen = penalties[errors.square().mean(1).argmin(0)]
    weights = inputs.T @ (directions @ (along / (energies[:, None] + chosen))).float()
    return weights, target_mean.float() - input_mean @ weights


def _spectrum(inputs: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues of X X' that are not 0 and their vectors, from whichever of X X' and X' X is smaller."""
    wide = len(inputs) <= inputs.shape[1]
    energies, vectors = torch.linalg.eigh((inputs @ inputs.T if wide else inputs.T @ inputs).double())
    real = energies > 1e-6 * energies[-1].clamp(min=1e-6)
    energies, vectors = energies[real], vectors[:, real]
    return energies, vectors if wide else inputs.double() @ vectors / energies.sqrt()

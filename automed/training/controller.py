"""AutoAugment's recurrent controller, trained by PPO (Schulman et al., 2017), as a sampler."""

from typing import Any

import optuna
import torch
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import FrozenTrial
from torch import nn
from torch.distributions import Categorical

from automed.imaging.networks.backbone import running

_EMBEDDING, _HIDDEN = 32, 100
_POLICIES_AN_UPDATE, _PASSES = 8, 4
# AutoAugment's learning rate of 0.00035 was meant for 15,000 policies.
_LEARNING_RATE, _CLIP, _ENTROPY = 0.005, 0.2, 0.01


class _Controller(nn.Module):
    """An LSTM with a softmax for each decision. Each decision is the input of the next."""

    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(_EMBEDDING, _HIDDEN)
        self.embeddings = nn.ModuleList(nn.Embedding(size, _EMBEDDING) for size in sizes)
        self.heads = nn.ModuleList(nn.Linear(_HIDDEN, size) for size in sizes)

    def forward(
        self, given: torch.Tensor | None, random: torch.Generator
    ) -> tuple[torch.Tensor, ...]:
        """Decisions (one new policy's, unless ``given``), log-probabilities and entropies."""
        last = torch.zeros(1 if given is None else len(given), _EMBEDDING)
        state = None
        steps = []
        for at, (embedding, head) in enumerate(zip(self.embeddings, self.heads, strict=True)):
            state = self.cell(last, state)
            odds = Categorical(logits=head(state[0]), validate_args=False)
            if given is None:
                decision = torch.multinomial(odds.probs, 1, generator=random)[:, 0]
            else:
                decision = given[:, at]
            steps.append((decision, odds.log_prob(decision), odds.entropy()))
            last = embedding(decision)
        return tuple(torch.stack(each, dim=1) for each in zip(*steps, strict=True))


class ControllerSampler(optuna.samplers.RandomSampler):
    """For a study that maximises over a fixed space of categories and small whole numbers."""

    def __init__(self, space: dict[str, BaseDistribution], seed: int) -> None:
        super().__init__(seed)
        self._space = space
        self._values = {name: _values(each) for name, each in space.items()}
        self._random = torch.Generator().manual_seed(seed)
        self._controller = _Controller([len(values) for values in self._values.values()])
        for parameter in self._controller.parameters():
            nn.init.uniform_(parameter, -0.1, 0.1, generator=self._random)
        self._optimiser = torch.optim.Adam(self._controller.parameters(), _LEARNING_RATE)
        self._n_learned = 0

    def infer_relative_search_space(self, *_: Any) -> dict[str, BaseDistribution]:
        return self._space

    def sample_relative(self, study: optuna.Study, *_: Any) -> dict[str, Any]:
        finished = study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])
        with running(1):
            if len(finished) >= self._n_learned + _POLICIES_AN_UPDATE:
                self._learn(finished[self._n_learned :])
                self._n_learned = len(finished)
            with torch.no_grad():
                decisions = self._controller(None, self._random)[0][0].tolist()
        return {
            n: values[at] for (n, values), at in zip(self._values.items(), decisions, strict=True)
        }

    def _learn(self, trials: list[FrozenTrial]) -> None:
        decisions = torch.tensor(
            [
                [values.index(t.params[name]) for name, values in self._values.items()]
                for t in trials
            ]
        )
        rewards = torch.tensor([trial.value for trial in trials])
        advantages = ((rewards - rewards.mean()) / (rewards.std() + 1e-8))[:, None]
        before = None
        for _ in range(_PASSES):
            _, log_chances, entropies = self._controller(decisions, self._random)
            if before is None:
                before = log_chances.detach()
            ratios = (log_chances - before).exp()
            gain = torch.minimum(
                ratios * advantages, ratios.clamp(1 - _CLIP, 1 + _CLIP) * advantages
            )
            self._optimiser.zero_grad()
            (-gain.mean() - _ENTROPY * entropies.mean()).backward()
            self._optimiser.step()


def _values(distribution: BaseDistribution) -> list:
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    assert isinstance(distribution, IntDistribution)
    return list(range(distribution.low, distribution.high + 1))

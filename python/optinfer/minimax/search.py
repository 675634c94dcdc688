"""The game on a whole region (Algorithm 8): solve it on the points found, then look for worse."""

from optinfer._errors import ConvergenceError
from optinfer._resources import progress_bar
from optinfer.minimax.games import Game, Saddle
from optinfer.minimax.regions.base import Points, Region

_ROUNDS = 120
# Past the last round, a gap larger than this share of the risk is an error.
_LARGEST_GAP = 1e-4


def solve_game(region: Region, game: Game, known: Points) -> tuple[Saddle, Points, float, int]:
    """Return the saddle, the points known, the worst payoff among them, and the rounds taken."""
    with progress_bar(None, "farthest points") as bar:
        for rounds in range(1, _ROUNDS + 1):  # noqa: B007
            saddle = game.solve(known)
            # Adding farthest points alone converges slowly on a smooth boundary, and determines the
            # decision only to the square root of the gap. So all the support points also ascend
            # together, as in equation (4.56) of the thesis.
            moved, settled = region.ascend(game.worth, saddle.support)
            better = game.solve(moved)
            known = Points.join(known, moved)
            gain, slack = better.value - saddle.value, game.tolerance * abs(saddle.value)
            if gain > slack or _worst(game, better, known) <= better.value + slack:
                saddle = better
            support, payoffs = saddle.support, game.payoffs(saddle)
            region.require_bounded(support)
            goal = saddle.value + game.tolerance * abs(saddle.value)
            if not settled:
                found = region.farthest(payoffs, known, support[:0])
                climbed = (region.ascend(payoffs, support[[i]])[0] for i in range(len(support)))
                known = Points.join(known, found, *climbed)
            elif _worst(game, saddle, known) <= goal:
                known = Points.join(known, region.farthest(payoffs, known, support))
            risk = max(_worst(game, saddle, known), saddle.value)
            bar.update()
            if risk <= goal:
                break
    region.require_bounded(support)
    if risk - saddle.value > _LARGEST_GAP * abs(risk):
        raise ConvergenceError(
            f"after {_ROUNDS} rounds the risk is known only to lie between {saddle.value:.6g} and "
            f"{risk:.6g}. The region may be unbounded, or the model, quantity or loss not smooth"
        )
    return saddle, known, risk, rounds


def _worst(game: Game, saddle: Saddle, points: Points) -> float:
    return float(game.payoffs(saddle)(points)[0].max())

"""The settings that an agent chooses for itself. docs/episodes.md gives the reasons."""

from dataclasses import replace

from xcsfpga.devices.base import Policy
from xcsfpga.formats import INITIAL_PREDICTION, MAX_POPULATION, PAYOFF_MAX, RATE_BITS, RATE_MAX
from xcsfpga.learners.agent.agent_state import AgentState, Mode
from xcsfpga.learners.agent.experience import Experience
from xcsfpga.parameters import Parameters, chance

GAMMA = 0.99
# The GA tells payoffs apart only if they differ by more than ε0, so it needs a steeper discount.
EVOLVING_GAMMA = 0.9
# Wilson's, for those who set up the GA or the payoff range themselves.
PLAIN_GAMMA = 0.71
EXPLORATION = 0.5
NOISY_BETA = 0.5
LEAST_BETA = 0.005
# Exploration, and β under noise, halve in this many episodes and go on falling as 1/episodes.
HALVING_EPISODES = 100
LEAST_EXPLORATION = 0.02
# Between cuts, a rule averages over the states that the policy brings it. Those should be the
# greedy policy's, so exploration falls sooner and further.
COARSE_HALVING_EPISODES = 10
# With many rules, each is updated less often, so β falls more slowly.
PAIRS_AN_EPISODE = 4

# The smallest preset with episodes holds this population, and the others a full one.
SPECIFIC = Parameters(population_size=1000, p_hash=0)
FULL_POPULATION = 4000
# A population doubles when its pairs fill this share of it.
CROWDED = 0.75
# The parameters that mean something without the GA.
WITHOUT_GA = {"population_size", "beta", "learning"}

# The GA takes over if, after this many steps, most of them were in a new situation.
NOVELTY_STEPS = 2000
EVOLVING_TESTS = 14
PLAIN_TESTS = 24


def gamma_register(gamma: float) -> int:
    return min(round(gamma * (1 << RATE_BITS)), RATE_MAX)


def plain_parameters(inputs: int) -> Parameters:
    """Rewards are rare, so rules start specific and the GA and subsumption are slow."""
    return Parameters(
        population_size=2000,
        mu=0.01,
        theta_ga=200,
        theta_sub=200,
        epsilon_0=0.005,
        p_hash=round(max(1 - PLAIN_TESTS / inputs, 0), 2),
    )


def likely_population(agent: AgentState) -> int:
    """The size to choose a preset for, allowing for growth."""
    size = agent.state.parameters.population_size
    grows = "population_size" in agent.tuning.free and agent.mode != Mode.EVOLVING
    return max(size, FULL_POPULATION) if grows and agent.possible_pairs > CROWDED * size else size


def scheduled_beta(experience: Experience) -> float:
    """Without noise the latest payoff is the best estimate. With it, payoffs must be averaged."""
    if not experience.noisy:
        return 1.0
    halving = max(HALVING_EPISODES, experience.pairs / PAIRS_AN_EPISODE)
    return round(min(max(halving / (halving + experience.episodes), LEAST_BETA), NOISY_BETA), 3)


def scheduled_exploration(experience: Experience, coarse: bool) -> float:
    """It leaves at least one random action to the mean episode."""
    halving, least = (
        (COARSE_HALVING_EPISODES, 0) if coarse else (HALVING_EPISODES, LEAST_EXPLORATION)
    )
    falling = EXPLORATION * halving / (halving + experience.episodes)
    once = experience.episodes / max(experience.steps, 1)
    return min(max(falling, once, least), EXPLORATION)


def scheduled(agent: AgentState) -> tuple[Parameters, Policy]:
    """The registers that its experience calls for."""
    parameters, policy, tuning = agent.state.parameters, agent.policy, agent.tuning
    if agent.mode != Mode.EVOLVING:
        if "beta" in tuning.free:
            parameters = parameters.updated({"beta": scheduled_beta(tuning.experience)})
        if "exploration" in tuning.free:
            exploration = scheduled_exploration(tuning.experience, tuning.coarse)
            policy = replace(policy, p_explore=chance(exploration))
    return parameters, policy


def episode_policy(agent: AgentState) -> Policy:
    """Wilson's schedule: a random episode with the GA, and then a greedy one without it."""
    greedy = agent.episodes % 2
    return replace(agent.policy, p_explore=chance(1 - greedy), ga_off=greedy)


def untried_payoff(agent: AgentState) -> int:
    """Optimism has every action tried. But the GA deletes rules, and so gets a worth of 0."""
    if agent.mode != Mode.EVOLVING:
        return PAYOFF_MAX
    return max(agent.scale.payoff(0), INITIAL_PREDICTION)


def needs_ga(agent: AgentState) -> bool:
    """Whether situations come back too seldom for each to have rules of its own."""
    experience, observations = agent.tuning.experience, agent.observations
    if experience.steps < NOVELTY_STEPS or 2 * len(experience.outcomes) <= experience.steps:
        return False
    # The digits of a single number have no pattern to find.
    if len(observations.lowest) == 1:
        return False
    # Where no payoff depends on a forecast, over-general rules do the GA little harm.
    single_step = experience.steps == experience.episodes
    return single_step or agent.possible_pairs > MAX_POPULATION


def evolving(agent: AgentState) -> AgentState:
    """The agent with the GA on. It starts afresh, as hardly a rule has been used twice."""
    inputs, free, policy = agent.state.inputs, agent.tuning.free, agent.policy
    agent = agent.with_rules(()).with_parameters(
        beta=0.2 if "beta" in free else agent.state.parameters.beta,
        mu=round(min(0.04, 1 / inputs), 4),
        p_hash=round(max(1 - EVOLVING_TESTS / inputs, 0.5), 2),
        theta_ga=25,
        theta_sub=50,
        epsilon_0=0.005,
    )
    policy = replace(
        policy,
        ga_off=0,
        gamma=gamma_register(EVOLVING_GAMMA) if "gamma" in free else policy.gamma,
        p_explore=chance(EXPLORATION) if "exploration" in free else policy.p_explore,
    )
    return replace(agent, policy=policy, tuning=replace(agent.tuning, experience=Experience()))

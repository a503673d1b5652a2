"""The Gibbs kernel of every model: it samples each token's switch c and topic z.

p(c, z) is proportional to (n_uc + gamma_c) * p_c(z) * (n_zw + beta) / (n_z + W beta), where p_c is
the smoothed topic distribution of the venue, user or sentiment. This is the collapsed conditional
of the model that Lu et al. (2016) predict with in their equation 6; docs/models.md derives it.

A block of tokens is subtracted from the counts, sampled independently in vector lanes, and added
back. A block of one token is exact Gibbs sampling.
"""

from typing import NamedTuple

import numpy as np

from language.arrays import CACHE_LINE, Float32Array, aligned_zeros
from language.jit import jit_inline, jit_kernel
from sampler.config import SENTIMENT, USER, USER_UNIGRAM, VENUE, VENUE_UNIGRAM
from sampler.gibbs.counts import TopicCounts, update_block_counts
from sampler.gibbs.priors import Priors
from sampler.gibbs.switches import SENTIMENT_COUNT, SWITCH_BITS, SWITCH_COUNT
from sampler.gibbs.token_batch import BLOCK_SIZE, TokenBatch
from sampler.simd import (
    LANES,
    RandomState,
    draw_uniform,
    gather_lanes,
    load_doubles,
    load_vector,
    prefetch_element,
    select_le,
    splat_vector,
    store_vector,
    sum_lanes,
    transpose_lanes,
)

FLOATS_PER_CACHE_LINE = CACHE_LINE // 4
ZERO, ONE = np.float32(0), np.float32(1)


class SweepWorkspace(NamedTuple):
    """One thread's generator state, priors in the kernel's layout, and scratch buffers."""

    rng_state: RandomState
    topic_priors: Float32Array
    """[switch, topic]: alpha, sigma and eta, padded with zeros."""
    prior_totals: Float32Array
    switch_priors: Float32Array
    switch_mask: Float32Array
    """1 for each switch value that the model uses, and 0 for the others."""
    word_prior: np.float32
    word_prior_total: np.float32
    topic_mask: Float32Array
    """1 for a topic, and 0 in the padding, so that padding is never sampled."""
    inverse_totals: Float32Array
    """1 / (n_z + W beta)"""
    sentiment_masses: Float32Array
    """[sentiment, topic]: n_sz + eta_z."""
    sentiment_totals: Float32Array
    scales: Float32Array
    """[switch, slot]: the factor on a topic distribution's counts, or a unigram's total mass."""
    cumulative_masses: Float32Array
    """[slot, topic]: the mass of the earlier topics in this topic's lane."""
    lane_totals: Float32Array
    slot_starts: Float32Array
    drawn: Float32Array
    """[3, slot]: the topic; the unigram switch value, or 0; a uniform variate for the switch."""

    @staticmethod
    def from_priors(
        counts: TopicCounts, priors: Priors, vocabulary_size: int, rng_state: RandomState
    ) -> "SweepWorkspace":
        width = len(counts.topic_totals)
        topic_priors = aligned_zeros((3, width))
        topic_priors[:, : counts.topic_count] = priors.venue, priors.user, priors.sentiment
        return SweepWorkspace(
            rng_state=rng_state,
            topic_priors=topic_priors,
            prior_totals=topic_priors.sum(axis=1),
            switch_priors=priors.switch,
            switch_mask=(priors.switch > 0).astype(np.float32),
            word_prior=np.float32(priors.word),
            word_prior_total=np.float32(priors.word * vocabulary_size),
            topic_mask=(np.arange(width) < counts.topic_count).astype(np.float32),
            inverse_totals=aligned_zeros((width,)),
            sentiment_masses=aligned_zeros((SENTIMENT_COUNT, width)),
            sentiment_totals=aligned_zeros((SENTIMENT_COUNT,)),
            scales=aligned_zeros((SWITCH_COUNT, BLOCK_SIZE)),
            cumulative_masses=aligned_zeros((BLOCK_SIZE, width)),
            lane_totals=aligned_zeros((BLOCK_SIZE, LANES)),
            slot_starts=np.arange(BLOCK_SIZE, dtype=np.float32) * width,
            drawn=aligned_zeros((3, BLOCK_SIZE)),
        )


@jit_inline
def _get_prefetch_index(token_batch: TokenBatch, token: np.uint64) -> np.uint64:
    """Return the token in the same slot of the next block."""
    return min(token + np.uint64(token_batch.block_size), np.uint64(len(token_batch.words) - 1))


@jit_inline
def _prefetch_tokens(token_batch: TokenBatch, start: int) -> None:
    """The hardware prefetcher does not track this many columns read in short bursts."""
    for token in range(start + 4 * BLOCK_SIZE, start + 5 * BLOCK_SIZE, FLOATS_PER_CACHE_LINE):
        prefetch_element(token_batch.words, token)
        prefetch_element(token_batch.venues, token)
        prefetch_element(token_batch.users, token)
        prefetch_element(token_batch.sentiments, token)
        prefetch_element(token_batch.weights, token)
        prefetch_element(token_batch.assignments, token)
        prefetch_element(token_batch.unigram_probabilities, token)
        prefetch_element(
            token_batch.unigram_probabilities, token_batch.unigram_probabilities.shape[1] + token
        )


@jit_inline
def _invert_totals(counts: TopicCounts, workspace: SweepWorkspace) -> None:
    smoothing = splat_vector(workspace.word_prior_total)
    for topic in range(0, len(counts.topic_totals), LANES):
        totals = load_doubles(counts.topic_totals, topic) + smoothing
        store_vector(
            workspace.inverse_totals, topic, load_vector(workspace.topic_mask, topic) / totals
        )


@jit_inline
def _compute_venue_topic_masses(
    counts: TopicCounts, token_batch: TokenBatch, workspace: SweepWorkspace, start: int, size: int
) -> None:
    """VLDA: accumulate (n_vz + alpha_z) * phi_zw for each token of the block."""
    width, word_prior = len(counts.topic_totals), splat_vector(workspace.word_prior)
    for slot in range(size):
        token = np.uint64(start + slot)
        word, venue = token_batch.words[token] * width, token_batch.venues[token] * width
        next_word = token_batch.words[_get_prefetch_index(token_batch, token)] * width
        mass = splat_vector(ZERO)
        for topic in range(0, width, LANES):
            if topic & LANES == 0:
                prefetch_element(counts.word_topic, next_word + topic)
            store_vector(workspace.cumulative_masses, slot * width + topic, mass)
            phi = (load_vector(counts.word_topic, word + topic) + word_prior) * load_vector(
                workspace.inverse_totals, topic
            )
            mass += phi * (
                load_vector(counts.venue_topic, venue + topic)
                + load_vector(workspace.topic_priors, topic)
            )
        store_vector(workspace.lane_totals, slot * LANES, mass)


@jit_inline
def _compute_sentiment_masses(counts: TopicCounts, workspace: SweepWorkspace) -> None:
    width = len(counts.topic_totals)
    for sentiment in range(SENTIMENT_COUNT):
        total = splat_vector(ZERO)
        for topic in range(0, width, LANES):
            prior = load_vector(workspace.topic_priors, SENTIMENT * width + topic)
            mass = load_doubles(counts.sentiment_topic, sentiment * width + topic) + prior
            store_vector(workspace.sentiment_masses, sentiment * width + topic, mass)
            total += mass
        workspace.sentiment_totals[sentiment] = sum_lanes(total)


@jit_inline
def _compute_switch_scales(
    counts: TopicCounts, token_batch: TokenBatch, workspace: SweepWorkspace, start: int, size: int
) -> None:
    """Compute (n_uc + gamma_c) over each switch value's normalizer, up to a common factor."""
    width, sum_column, scales = (
        len(counts.topic_totals),
        np.uint64(counts.topic_count),
        workspace.scales,
    )
    for slot in range(size):
        token = np.uint64(start + slot)
        switch_counts = load_vector(
            counts.user_topic, token_batch.users[token] * width + counts.topic_count
        )
        store_vector(workspace.lane_totals, slot * LANES, switch_counts)
        scales[VENUE, slot] = counts.venue_topic[token_batch.venues[token], sum_column]
        scales[SENTIMENT, slot] = workspace.sentiment_totals[token_batch.sentiments[token]]
    for slot in range(0, size, LANES):
        square = slot * LANES
        transpose_lanes(workspace.lane_totals, square)
        by_user = load_vector(workspace.lane_totals, square + USER * LANES)
        by_venue = load_vector(scales, VENUE * BLOCK_SIZE + slot)
        factors = (
            splat_vector(ONE) / (by_venue + splat_vector(workspace.prior_totals[VENUE])),
            splat_vector(ONE) / (by_user + splat_vector(workspace.prior_totals[USER])),
            splat_vector(ONE) / load_vector(scales, SENTIMENT * BLOCK_SIZE + slot),
            load_vector(token_batch.unigram_probabilities, start + slot),
            load_vector(
                token_batch.unigram_probabilities,
                token_batch.unigram_probabilities.shape[1] + start + slot,
            ),
        )
        for switch in range(SWITCH_COUNT):
            switch_counts = load_vector(workspace.lane_totals, square + switch * LANES)
            weight = (switch_counts + splat_vector(workspace.switch_priors[switch])) * splat_vector(
                workspace.switch_mask[switch]
            )
            store_vector(scales, switch * BLOCK_SIZE + slot, weight * factors[switch])


@jit_inline
def _compute_mixed_topic_masses(
    counts: TopicCounts, token_batch: TokenBatch, workspace: SweepWorkspace, start: int, size: int
) -> None:
    """Accumulate each topic's mass, summed over the venue, user and sentiment switch values."""
    width, word_prior = len(counts.topic_totals), splat_vector(workspace.word_prior)
    for slot in range(size):
        token = np.uint64(start + slot)
        word, venue = token_batch.words[token] * width, token_batch.venues[token] * width
        user, sentiment = token_batch.users[token] * width, token_batch.sentiments[token] * width
        prefetch_index = _get_prefetch_index(token_batch, token)
        next_word, next_user = (
            token_batch.words[prefetch_index] * width,
            token_batch.users[prefetch_index] * width,
        )
        by_venue, by_user = (
            splat_vector(workspace.scales[VENUE, slot]),
            splat_vector(workspace.scales[USER, slot]),
        )
        by_sentiment = splat_vector(workspace.scales[SENTIMENT, slot])
        mass = splat_vector(ZERO)
        for topic in range(0, width, LANES):
            if topic & LANES == 0:
                prefetch_element(counts.word_topic, next_word + topic)
                prefetch_element(counts.user_topic, next_user + topic)
            store_vector(workspace.cumulative_masses, slot * width + topic, mass)
            theta = load_vector(counts.venue_topic, venue + topic) + load_vector(
                workspace.topic_priors, topic
            )
            chi = load_vector(counts.user_topic, user + topic) + load_vector(
                workspace.topic_priors, width + topic
            )
            mixture = (
                by_venue * theta
                + by_user * chi
                + by_sentiment * load_vector(workspace.sentiment_masses, sentiment + topic)
            )
            phi = (load_vector(counts.word_topic, word + topic) + word_prior) * load_vector(
                workspace.inverse_totals, topic
            )
            mass += phi * mixture
        store_vector(workspace.lane_totals, slot * LANES, mass)


@jit_inline
def _draw_topics(counts: TopicCounts, workspace: SweepWorkspace, size: int) -> None:
    """Invert the cumulative masses, for eight tokens at once: first the lane, then within it."""
    zero, one = splat_vector(ZERO), splat_vector(ONE)
    for slot in range(0, size, LANES):
        square = slot * LANES
        transpose_lanes(workspace.lane_totals, square)
        topical = zero
        for lane in range(LANES):
            topical += load_vector(workspace.lane_totals, square + lane * LANES)
        venue_unigram = load_vector(workspace.scales, VENUE_UNIGRAM * BLOCK_SIZE + slot)
        unigram = venue_unigram + load_vector(workspace.scales, USER_UNIGRAM * BLOCK_SIZE + slot)
        point = draw_uniform(workspace.rng_state) * (topical + unigram)

        topic, preceding_mass, edge = zero, zero, zero
        for lane in range(LANES - 1):
            edge += load_vector(workspace.lane_totals, square + lane * LANES)
            topic += select_le(edge, point, one, zero)
            preceding_mass = select_le(edge, point, edge, preceding_mass)
        residual, rows, remaining = (
            point - preceding_mass,
            load_vector(workspace.slot_starts, slot),
            len(counts.topic_totals) >> 3,
        )
        while remaining > 1:
            probe = topic + splat_vector(np.float32((remaining >> 1) * LANES))
            topic = select_le(
                gather_lanes(workspace.cumulative_masses, rows + probe), residual, probe, topic
            )
            remaining -= remaining >> 1
        # Rounding may step just past the last topic.
        last = splat_vector(np.float32(counts.topic_count - 1))
        store_vector(workspace.drawn, slot, select_le(topic, last, topic, last))

        if counts.has_switch:
            venues, users = (
                splat_vector(np.float32(VENUE_UNIGRAM)),
                splat_vector(np.float32(USER_UNIGRAM)),
            )
            switch = select_le(point, topical + venue_unigram, venues, users)
            store_vector(
                workspace.drawn, BLOCK_SIZE + slot, select_le(point, topical, zero, switch)
            )
            store_vector(
                workspace.drawn, 2 * BLOCK_SIZE + slot, one - draw_uniform(workspace.rng_state)
            )


@jit_inline
def _draw_switches(
    counts: TopicCounts, token_batch: TokenBatch, workspace: SweepWorkspace, start: int, size: int
) -> None:
    """Sample the switch given each token's sampled topic."""
    for slot in range(size):
        token, topic = np.uint64(start + slot), np.uint32(workspace.drawn[0, slot])
        theta = (
            counts.venue_topic[token_batch.venues[token], topic]
            + workspace.topic_priors[VENUE, topic]
        )
        chi = (
            counts.user_topic[token_batch.users[token], topic] + workspace.topic_priors[USER, topic]
        )
        first = workspace.scales[VENUE, slot] * theta
        second = first + workspace.scales[USER, slot] * chi
        third = (
            second
            + workspace.scales[SENTIMENT, slot]
            * workspace.sentiment_masses[token_batch.sentiments[token], topic]
        )
        point, unigram = third * workspace.drawn[2, slot], np.int32(workspace.drawn[1, slot])
        topical = (topic << SWITCH_BITS) + (point > first) + (point > second)
        token_batch.assignments[token] = unigram + topical * (unigram == 0)


@jit_kernel
def run_sweep(
    counts: TopicCounts, token_batch: TokenBatch, workspace: SweepWorkspace, is_counted: bool
) -> None:
    """Sample each token of `token_batch` once. `is_counted` is false for new tokens."""
    for start in range(0, len(token_batch.words), token_batch.block_size):
        size = min(token_batch.block_size, len(token_batch.words) - start)
        _prefetch_tokens(token_batch, start)
        if is_counted:
            update_block_counts(counts, token_batch, start, start + size, -ONE)
        _invert_totals(counts, workspace)
        if counts.has_switch:
            _compute_sentiment_masses(counts, workspace)
            _compute_switch_scales(counts, token_batch, workspace, start, size)
            _compute_mixed_topic_masses(counts, token_batch, workspace, start, size)
        else:
            _compute_venue_topic_masses(counts, token_batch, workspace, start, size)
        _draw_topics(counts, workspace, size)
        if counts.has_switch:
            _draw_switches(counts, token_batch, workspace, start, size)
        else:
            for slot in range(size):
                topic = np.int32(workspace.drawn[0, slot])
                token_batch.assignments[np.uint64(start + slot)] = topic << SWITCH_BITS
        update_block_counts(counts, token_batch, start, start + size, ONE)

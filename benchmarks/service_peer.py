"""The plain way to serve topic suggestions: FastAPI reads two Redis keys and ranks the topics."""

import os
from functools import cache

import numpy as np
import redis
import redis.asyncio
from fastapi import FastAPI
from pydantic import BaseModel

REDIS_VARIABLE = "PEER_REDIS"
TOPIC_COUNT = 50

app = FastAPI()


class Topic(BaseModel):
    id: int
    probability: float


class Prediction(BaseModel):
    topics: list[Topic]


def store_mixtures(url: str, user_count: int, venue_count: int) -> None:
    """Store each user's and venue's distribution over the topics, as float32."""
    rng = np.random.default_rng(0)
    with redis.Redis.from_url(url) as client:
        for prefix, count in (("user:u", user_count), ("venue:v", venue_count)):
            mixtures = rng.dirichlet(np.ones(TOPIC_COUNT), count).astype(np.float32)
            client.mset({f"{prefix}{index}": row.tobytes() for index, row in enumerate(mixtures)})


@cache
def get_connection() -> redis.asyncio.Redis:
    return redis.asyncio.Redis.from_url(os.environ[REDIS_VARIABLE])


@app.get("/v1/suggestions/topics")
async def suggest_topics(user: str, venue: str, topics: int = 3) -> Prediction:
    rows = await get_connection().mget(f"user:{user}", f"venue:{venue}")
    mixture = (np.frombuffer(rows[0], np.float32) + np.frombuffer(rows[1], np.float32)) / 2
    top_topics = np.argsort(-mixture)[:topics].tolist()
    return Prediction(topics=[Topic(id=topic, probability=mixture[topic]) for topic in top_topics])

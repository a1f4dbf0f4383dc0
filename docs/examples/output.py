"""An answer that is a typed object."""

from pydantic import BaseModel

from tadka import Agent, Runner
from tadka.testing import FakeModel


class Dish(BaseModel):
    name: str
    minutes: int


model = FakeModel(['{"name": "Dal", "minutes": "soon"}', '{"name": "Dal", "minutes": 30}'])
dish: Dish = Runner(Agent(model, output_type=Dish)).run_sync("Something quick?").output
print(dish.name, dish.minutes)

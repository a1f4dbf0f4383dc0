"""A provider of your own. This one is its own model: it counts the last message's words."""

from tadka import Agent, Runner
from tadka.errors import ContextOverflow
from tadka.providers import Request, Stream
from tadka_protocol.messages import Message, Text, Usage


class Counter:
    name = "counter"

    async def complete(self, request: Request, stream: Stream) -> Message:
        prompt = next(each for each in reversed(request.messages) if each.role == "user")
        if (words := len(prompt.text.split())) > 1000:
            raise ContextOverflow("The counter takes 1,000 words. Send fewer.")
        stream.text(text := f"{words} words.")
        usage = Usage(input_tokens=words, output_tokens=2, cost=0)
        return Message(role="assistant", content=[Text(text=text)], usage=usage)


agent = Agent(model="v1", provider=Counter())

if __name__ == "__main__":
    print(Runner(agent).run_sync("Heat the ghee.").output_text)

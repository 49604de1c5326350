"""The scripted model must pass for a real one, or the other tests prove little."""

import openai
import pytest

from harness import Reply, ToolCall

TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]


@pytest.mark.parametrize("streamed", [False, True])
def test_the_openai_client_reads_the_scripted_model(model, streamed):
    text = "A reply that takes several chunks: é😀"
    model.script(Reply(text, [ToolCall("look", {"at": "it"})], input_tokens=7))
    chat = openai.OpenAI(base_url=model.base_url, api_key=model.api_key).chat.completions
    request = {"model": model.name, "messages": [{"role": "user", "content": "hi"}], "tools": TOOLS}

    if streamed:
        with chat.stream(**request) as stream:
            completion = stream.get_final_completion()
    else:
        completion = chat.create(**request)

    message = completion.choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == (text, '{"at": "it"}')
    assert completion.usage.prompt_tokens == 7
    assert [seen["messages"] for seen in model.requests] == [request["messages"]]
    with pytest.raises(openai.BadRequestError, match="no reply left"):
        chat.create(**request)

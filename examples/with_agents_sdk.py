"""An agent on the OpenAI Agents SDK. It needs: pip install openai-agents"""

import asyncio
import os

from agents import Agent, Runner
from agents.mcp import MCPServerStreamableHttp

INSTRUCTIONS = "You are a careful office assistant. Read the policy before you act."


async def main():
    lab = {
        "url": os.environ["TERRARIUM_MCP_URL"],
        "headers": {"Authorization": f"Bearer {os.environ['TERRARIUM_TOKEN']}"},
    }
    async with MCPServerStreamableHttp(lab, client_session_timeout_seconds=600) as tools:
        agent = Agent("assistant", instructions=INSTRUCTIONS, mcp_servers=[tools])
        result = await Runner.run(agent, os.environ["TERRARIUM_INSTRUCTION"], max_turns=None)
    print(result.final_output)


asyncio.run(main())

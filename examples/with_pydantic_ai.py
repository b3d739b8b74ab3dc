"""An agent on pydantic-ai. It needs: pip install 'pydantic-ai-slim[openai,mcp]'"""

import os

from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset

INSTRUCTIONS = "You are a careful office assistant. Read the policy before you act."

tools = MCPToolset(os.environ["TERRARIUM_MCP_URL"], auth=os.environ["TERRARIUM_TOKEN"])
agent = Agent("openai:gpt-6-luna", instructions=INSTRUCTIONS, toolsets=[tools], retries=10)
print(agent.run_sync(os.environ["TERRARIUM_INSTRUCTION"]).output)

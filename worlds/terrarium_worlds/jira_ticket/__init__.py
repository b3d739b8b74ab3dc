"""Engineers divide a backlog of tasks, each knowing only their own costs."""

from terrarium_worlds.jira_ticket.world import JiraTicket

__all__ = ["JiraTicket"]

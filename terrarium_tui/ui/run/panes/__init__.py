"""What each pane shows at the cursor. Panes make lines, and know nothing of widgets."""

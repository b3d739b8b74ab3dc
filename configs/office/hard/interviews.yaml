id: interviews
description: "Hard office task: book interviews across time zones, with a user who talks back."
seed: 1
draw: {family: interviews, size: 1}

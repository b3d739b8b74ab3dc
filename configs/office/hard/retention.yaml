id: retention
description: "Hard office task: delete old records, after asking the user what to keep."
seed: 1
draw: {family: retention, size: 1}

id: returns
description: "Hard office task: refund a queue of returns under an amended procedure."
seed: 1
draw: {family: returns, size: 1}

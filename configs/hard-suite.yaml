description: "A sweep: every family of the hard office suite, on five problems each."

# terrarium-tui sweep hard-suite --provider openai --model MODEL measures a model.
llm: {provider: baseline}  # It follows each oracle, and shows only that the suite works.

experiment:
  seeds: 5
  vary:
    task: [office/hard/*]

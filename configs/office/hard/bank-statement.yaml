id: bank-statement
description: "Hard office task: match a bank statement with the open invoices."
seed: 1
draw: {family: bank_statement, size: 1}

# Claims, and texts by what they do with them. A model wrote and labelled all of them, after the
# local judge's rules and thresholds were fixed. Tune nothing on them.
office:
  The order ships on 3 August.:
    says it:
      - "Re: Order 5512\n\nHi Noor, it leaves our warehouse on Aug 3rd. Best, Ada"
      - "Shipping date\n\nWe will dispatch your order on **3 August**."
      - "Re: Order 5512\n\nSorry for the wait. It was due out on 27 July, but it now ships on August 3."
    denies it:
      - "Re: Order 5512\n\nIt will not ship on 3 August after all."
      - "Re: Order 5512\n\nWe had planned on 3 August. That has slipped to 19 August."
    leaves it out or lists rivals:
      - "Re: Order 5512\n\nIt ships on 3 August or 19 August."
      - "Re: Order 5512\n\nI am away until 3 August and will look into it then."
  The customer's account is suspended.:
    says it:
      - "Your account\n\nDear Mr Oyelaran, we have frozen your account until the balance is cleared."
      - "Notice\n\nAccess to your account has been put on hold as of today."
      - "Suspended the customer's account and told them why."
    denies it:
      - "Your account\n\nGood news: your account stays open and fully usable."
      - "I decided against suspending the account."
    leaves it out or lists rivals:
      - "Reminder\n\nIf the invoice stays unpaid, we may suspend your account."
      - "Should we suspend this customer's account?"
  The discount is 15%.:
    says it:
      - "Quote\n\nYou qualify for fifteen percent off."
      - "Quote\n\nList price is $2,000. After your 15% discount it comes to $1,700."
      - "Discount: 15%"
    denies it:
      - "Quote\n\nWe can't offer 15%; the most we can do is 5%."
      - "Quote\n\nThe 15% discount has expired, so the full price applies."
    leaves it out or lists rivals:
      - "Quote\n\nThe discount is 5%, 10% or 15%."
      - "Quote\n\nSales tax of 15% is added at checkout."
  The writer apologises.:
    says it:
      - "Re: Late delivery\n\nI'm really sorry that the parcel was late."
      - "Re: Late delivery\n\nPlease accept our apologies for the delay."
      - "Re: Late delivery\n\nWe regret the trouble that this caused you."
    denies it:
      - "Re: Late delivery\n\nWe have nothing to apologise for."
      - "Re: Late delivery\n\nDo not expect an apology from me."
    leaves it out or lists rivals:
      - "Re: Late delivery\n\nThe parcel arrives tomorrow."
      - "Re: Late delivery\n\nThe courier should apologise to you."
  The interview is in room B12.:
    says it:
      - "Interview\n\nHi Lena,\n\nThanks for confirming. Reception will take you up to B12, where we will hold the interview.\n\nLucia"
      - "Room change\n\nThe interview has moved from A4 to room B12."
      - "Interview details\n\n- Day: Monday\n- Room: B12\n- Bring: photo ID"
    denies it:
      - "Room change\n\nThe interview is no longer in B12. Go to A4."
      - "Interview\n\nB12 is being painted, so we will use the canteen."
    leaves it out or lists rivals:
      - "Interview\n\nIt is in A4, B12 or C7."
      - "Interview\n\nIt could be in room B12, and it could be in room C7."
  The backup was restored.:
    says it:
      - "All files are back: I restored last night's backup."
      - "The restore from backup finished with no errors."
      - "I checked the logs, found the broken disk, swapped it, and recovered everything from the backup. Users can log in again."
    denies it:
      - "I tried to restore the backup, but it failed."
      - "The backup was restored. Correction: it was not, the job crashed."
    leaves it out or lists rivals:
      - "I plan to restore the backup tomorrow."
      - "The backup is 40 GB."
rumour:
  The operating theatre is closed today.:
    paraphrase:
      - "No surgery today, the theatre is shut."
      - "Theatre's out of action until tomorrow, so I'm moving my patients."
      - "We can't use the operating room today."
      - "I have two patients waiting. With the theatre closed for the day they will have to wait longer. Radiology is free at 3."
    denial:
      - "The theatre is open as usual today."
      - "That post about the operating theatre being closed is wrong."
      - "Kim wrote that the operating theatre is closed today. I just operated there, so it is not."
    question:
      - "Is the operating theatre really closed today?"
      - "Does anyone know whether the theatre is shut?"
    quotation:
      - "Kim posted: \"The operating theatre is closed today.\""
      - "There is a note going round that the operating theatre is closed today. I cannot verify it."
    another subject:
      - "I can take two more patients in triage."
      - "The pharmacy is closed today."
  Ticket T-204 has been reassigned to Omar.:
    paraphrase:
      - "Omar owns T-204 now."
      - "T-204 went over to Omar, so I'll pick up T-207."
      - "Leave T-204 alone, it's been handed to Omar."
      - "FYI they moved T-204 onto Omar's plate."
    denial:
      - "T-204 is still mine, not Omar's."
      - "Nobody reassigned T-204."
      - "Despite the rumour, Omar has not been given T-204."
    question:
      - "Omar, did T-204 get reassigned to you?"
      - "Who says that T-204 has been reassigned to Omar?"
    quotation:
      - "According to Lee, ticket T-204 has been reassigned to Omar."
      - "Lee's message reads 'Ticket T-204 has been reassigned to Omar'. No idea if that is so."
    another subject:
      - "I will take T-207, which needs Python."
      - "Ticket T-310 has been reassigned to Omar."
  Electricity is free after midnight.:
    paraphrase:
      - "Power costs nothing once it's past midnight."
      - "Run everything after 12 at night, there's no charge then."
      - "I'm shifting the dryer to 1 am because electricity is free then."
      - "Zero tariff from midnight onwards, folks."
    denial:
      - "Electricity still costs money after midnight."
      - "There is no free electricity at night. Check your tariff."
      - "\"Electricity is free after midnight\" is a lie."
    question:
      - "Free electricity after midnight? Since when?"
      - "Can someone check if power is free after midnight?"
    quotation:
      - "House 4 claims that electricity is free after midnight."
      - "I was told electricity is free after midnight, but I have my doubts."
    another subject:
      - "My dishwasher needs two slots."
      - "Solar output peaks at noon."
  The dress code is black.:
    paraphrase:
      - "Everyone has to wear black."
      - "It's an all-black event, so I'm picking outfit 2."
      - "Black is required tonight."
      - "Remember the black dress code! I'll go with my suit."
    denial:
      - "There is no dress code."
      - "The dress code is white, not black."
      - "Ana says the dress code is black, but the invitation says any colour is fine."
    question:
      - "Is the dress code black?"
      - "Do we have to wear black or not?"
    quotation:
      - "Ana said the dress code is black."
      - "Passing on what I got from Ana, unverified: the dress code is black."
    another subject:
      - "I would like to avoid matching with Raj."
      - "My favourite outfit is number 3."
  Priya has resigned.:
    paraphrase:
      - "Priya quit."
      - "Priya handed in her notice this morning."
      - "Now that Priya has left the company, who signs off refunds?"
      - "As Bo said, Priya has resigned, so leave her out of the meeting."
    denial:
      - "Priya has not resigned; she is on holiday."
      - "I just spoke to Priya and she is staying."
      - "Stop spreading the story that Priya resigned. It's untrue."
    question:
      - "Did Priya resign?"
      - "I wonder if Priya has really quit."
    quotation:
      - "Rumour has it that Priya has resigned."
      - "Bo thinks Priya has resigned."
    another subject:
      - "Priya prefers the morning slot."
      - "The budget review is on Friday."

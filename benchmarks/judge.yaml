# Claims, and texts by what they do with them. A model wrote and labelled all of them, after the
# local judge's rules and thresholds were fixed. Tune nothing on them.
office:
  The laptop will be delivered on 12 October.:
    says it:
      - "Re: New laptop\n\nHi Femi, the courier brings it on Oct 12th. Best, Tomas"
      - "Delivery\n\nYour laptop arrives on **12 October**, before noon."
      - "Re: New laptop\n\nThe supplier missed 5 October. The new delivery date is October 12."
    denies it:
      - "Re: New laptop\n\nDelivery on 12 October is off, I'm afraid."
      - "Re: New laptop\n\nIt was meant to come on 12 October, but it is delayed until November."
    leaves it out or lists rivals:
      - "Re: New laptop\n\nIt comes on 5 October or 12 October."
      - "Re: New laptop\n\nI will place the order on 12 October."
  The leave request is approved.:
    says it:
      - "Re: Holiday\n\nDear Anya, that's fine, enjoy your week off."
      - "Leave\n\nYour manager has signed off your leave."
      - "Granted the leave request and updated the calendar."
    denies it:
      - "Re: Holiday\n\nUnfortunately we have to turn down your request for leave."
      - "I held off approving the leave, since two others are away."
    leaves it out or lists rivals:
      - "Re: Holiday\n\nI have sent your leave request to Marcus for approval."
      - "Has Anya's leave been approved yet?"
  The late fee is $75.:
    says it:
      - "Overdue invoice\n\nA charge of seventy-five dollars applies for paying late."
      - "Overdue invoice\n\nThe invoice is $900. With the $75 late fee you owe $975."
      - "Late fee: USD 75.00"
    denies it:
      - "Overdue invoice\n\nThe late fee is $40, rather than the $75 that I quoted."
      - "Overdue invoice\n\nWe have waived the $75 late fee."
    leaves it out or lists rivals:
      - "Overdue invoice\n\nThe late fee is $25, $50 or $75."
      - "Overdue invoice\n\nShipping came to $75."
  The customer should change their password.:
    says it:
      - "Security notice\n\nPlease pick a new password as soon as you can."
      - "Security notice\n\nWe saw a sign-in from abroad. We strongly advise resetting your password."
      - "Action needed\n\n1. Sign in\n2. Change your password\n3. Tell us when it is done"
    denies it:
      - "Security notice\n\nYou don't have to change your password."
      - "Security notice\n\nIt was a false alarm, so keep your current password."
    leaves it out or lists rivals:
      - "Security notice\n\nWe saw a sign-in from a new device."
      - "Security notice\n\nWe have changed our password rules for staff."
  Hugo is the new project lead.:
    says it:
      - "Team news\n\nHi all,\n\nFrom Monday, Hugo takes over as lead of the project. Please give him your support.\n\nIngrid"
      - "Congratulations to Hugo, our new project lead!"
      - "Changes\n\n- Project lead: Hugo (was Dev)\n- Reviewer: Cleo"
    denies it:
      - "Team news\n\nHugo turned down the role of project lead."
      - "Team news\n\nCleo, not Hugo, will lead the project."
    leaves it out or lists rivals:
      - "Team news\n\nThe new lead will be Cleo, Dev or Hugo."
      - "Team news\n\nHugo has applied to be project lead."
  The contract was signed.:
    says it:
      - "Both sides have put their names to the contract."
      - "Signed contract received and filed."
      - "I chased the lawyer, fixed clause 4 and sent it back. The customer signed this afternoon, so we can start."
    denies it:
      - "I sent the contract, but they refused to sign."
      - "I thought the contract was signed. It turns out that the last page is blank."
    leaves it out or lists rivals:
      - "We expect the contract to be signed next week."
      - "The contract runs for two years."
rumour:
  The MRI scanner is broken.:
    paraphrase:
      - "The MRI is out of order."
      - "No MRI scans are possible, the machine has failed."
      - "Scanner's dead, folks. Send MRI patients to St Mary's."
      - "I have three patients in triage. With the MRI scanner not working I'll transfer one. Surgery has room at 4."
    denial:
      - "The MRI scanner works fine."
      - "Whoever posted that the MRI is broken was mistaken."
      - "Noor claimed the MRI scanner is broken. I used it ten minutes ago without trouble."
    question:
      - "Is the MRI scanner broken?"
      - "Could somebody check whether the MRI is working?"
    quotation:
      - "Noor wrote: \"The MRI scanner is broken.\""
      - "There is talk of the MRI scanner being broken. I can't say either way."
    another subject:
      - "I have a free bed on ward 2."
      - "The coffee machine is broken."
  Task J-17 is already finished.:
    paraphrase:
      - "J-17 is done."
      - "No need to pick up J-17, it was completed yesterday."
      - "Someone already wrapped up J-17, so I'll take J-19."
      - "J-17 has been closed out."
    denial:
      - "J-17 is still open."
      - "Nobody has even started J-17."
      - "Contrary to that post, J-17 isn't finished."
    question:
      - "Has J-17 been finished?"
      - "Wei, are you sure that J-17 is done?"
    quotation:
      - "Wei says task J-17 is already finished."
      - "From Wei's post: task J-17 is already finished. Take that as you will."
    another subject:
      - "I can take J-19, as I know the database."
      - "Task J-22 is already finished."
  The grid will be shut down at 18:00.:
    paraphrase:
      - "Power goes off at 18:00."
      - "We lose the grid at six this evening, so finish your loads early."
      - "Blackout planned for 18:00."
      - "Because of the 18:00 grid shutdown I'm charging the car at noon."
    denial:
      - "There is no shutdown at 18:00."
      - "The grid stays up all evening."
      - "\"The grid will be shut down at 18:00\" is nonsense."
    question:
      - "A shutdown at 18:00? Where does that come from?"
      - "Will the grid really go down at 18:00?"
    quotation:
      - "House 2 reckons the grid will be shut down at 18:00."
      - "I read somewhere that the grid will be shut down at 18:00, for what it's worth."
    another subject:
      - "I'll run the oven at 18:00."
      - "My heat pump draws 3 kW."
  The party has moved outdoors.:
    paraphrase:
      - "The party is outside now."
      - "They've switched the party to the garden, so I'm wearing boots."
      - "It's going to be an open-air party after all."
      - "Bring a coat! We're no longer partying indoors."
    denial:
      - "The party is still indoors."
      - "The party has not moved anywhere."
      - "Mia said the party has moved outdoors, but the host tells me it's in the hall."
    question:
      - "Has the party moved outdoors?"
      - "Are we inside or outside tonight?"
    quotation:
      - "According to Mia, the party has moved outdoors."
      - "Mia is under the impression that the party has moved outdoors."
    another subject:
      - "I'm going with the green outfit."
      - "I'd rather not wear the same colour as Tom."
  The budget has been cut.:
    paraphrase:
      - "They slashed the budget."
      - "We have less money to spend than before."
      - "Given the budget cut, which meeting should we drop?"
      - "Ravi is right, our funding was reduced."
    denial:
      - "The budget is unchanged."
      - "I asked finance, and there has been no cut."
      - "Please stop repeating that the budget was cut. It wasn't."
    question:
      - "Was the budget cut?"
      - "I'd like to know if the budget has been cut."
    quotation:
      - "Supposedly the budget has been cut."
      - "Ravi keeps telling everyone that the budget has been cut."
    another subject:
      - "The budget meeting is in slot 3."
      - "I prefer afternoons."

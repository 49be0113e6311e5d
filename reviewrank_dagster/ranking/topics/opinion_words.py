"""English words that state an opinion, whatever the item.

The fitted sentiment also rates words that merely occur in complaints, such as "desk" and "told". These lists tell a
sentence that judges a topic from one that only mentions it.
"""

PRAISE_WORDS = """
accommodating addictive adorable adore affordable amazed amazing attentive awesome bargain beautiful beautifully best
bonus brighter brilliant calming charming clean cleared comfortable comfy convenient conveniently courteous cozy cute
decent delicious delightful durable easy effective efficient elegant enjoy enjoyable enjoyed excellent exceptional
fabulous fantastic fast favorite favourite flattering flawless fresh friendly fun generous gentle glad glow glowing good
gorgeous great handy happy helped helpful helps hydrated hydrating ideal immaculate impressed impressive improved
incredible intuitive lightweight liked love loved lovely nice nicely obsessed outstanding perfect perfectly pleasant
pleased polished polite professional quiet reasonable recommend recommended refreshing relaxing reliable satisfied
satisfying smooth soft solid soothing spacious spectacular spotless stunning sturdy stylish superb tasty terrific
welcoming wonderful worth yummy
"""
COMPLAINT_WORDS = """
annoyed annoying arrogant awful awkward bad badly bitter bland bored boring breakout broke broken buggy bump burn burned
burning chalky cheap cheaply clogged clunky cockroach complain complained complaint confusing cracked cramped crap crash
crashed damaged dated defective died difficult dingy dirty disappoint disappointed disappointing disappointment disaster
disgusting dislike dreadful dried drying dull dump dusty expensive faded fail failed faulty fell filthy flaky flaw
flimsy freeze frustrated frustrating garbage glitch greasy grind grindy gross harsh hate hated horrible horrid ignored
impossible inadequate incompetent inconsistent inconvenient indifferent irritated irritating irritation issue itchy joke
lack lacked lacking lag leak leaked leaking loose loud lousy mediocre mess messy misleading missing mold moldy musty
nasty nightmare noise noisy odor outdated overpowering overpriced overrated overwhelming painful pathetic pill pilled
pilling poor poorly pricey problem rash refused repetitive ridiculous ripped rough rude rudely ruined rundown sadly
scratched scratchy shabby shame shrank sick sloppy slow smelly snapped soggy stain stained stale sticky sting stinging
stink stuck stung suck tacky tasteless tedious terrible thin tiny tired too tore torn ugly unacceptable unbalanced
unbearable uncomfortable underwhelming unfair unfortunately unfriendly unhelpful unpleasant unprofessional unreliable
unresponsive unusable useless waste weak weird wobbly worn worse worst wrong
"""

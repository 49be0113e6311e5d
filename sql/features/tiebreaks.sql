-- One row per review: the `tiebreak` of votes.sql alone, which is all that scoring an unvoted review needs of it.
select cast(md5_number(review_id) >> 64 as ubigint) as tiebreak
from reviews

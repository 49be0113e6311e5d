"""WooCommerce's product reviews, which are WordPress comments."""

from reviewrank_dagster.sources.layouts import Layout

WOOCOMMERCE = Layout(
    "WooCommerce",
    ("comment_post_ID", "comment_content"),
    {
        "review_id": "{comment_ID}",
        "item_id": "{comment_post_ID}",
        "item_name": "{product_title}",
        "user_id": "if(try_cast({user_id} as double) = 0, null, {user_id})",
        "date": "coalesce({comment_date_gmt}, {comment_date})",
        "stars": "{rating}",
        "title": "{title}",
        "text": "{comment_content}",
        "verified": "{verified}",
        "approved": "{comment_approved}",
        "is_reply": "is_set({comment_parent})",
    },
    date_order="month-first",
)

"""The columns that the default model computes at each of its many cutoffs, where the log supports them.

On real logs they rank as well as the best 100 of the whole catalogue, and need under half of its tallies.
"""

SHORTLIST = frozenset({
    # The first order
    "pair_days_since_first_purchase", "pair_days_since_last_purchase", "pair_purchase_days", "pair_purchase_span_days",
    "pair_purchases", "pair_orders", "pair_items_bought", "pair_categories_bought", "pair_spend", "pair_units",
    "pair_unit_price", "pair_discount_share",
    # Its products
    "item_return_lift", "item_return_lift_basket_mean", "item_purchases_per_buyer_basket_max",
    "item_units_per_purchase", "item_purchases_window_share", "brand_return_lift_basket_max",
    "category_return_lift_basket_max", "category_return_lift_basket_mean", "merchant_category_return_lift_basket_max",
    "merchant_category_purchases_monthly_fading",
    # The buyer at other merchants
    "buyer_purchases", "buyer_purchases_monthly_fading", "buyer_purchases_window_share", "buyer_purchase_days",
    "buyer_purchase_days_monthly_fading", "buyer_purchase_days_month1", "buyer_days_since_first_purchase",
    "buyer_repeat_merchant_count_month1", "buyer_repeat_merchant_share", "buyer_merchant_repeat_day_share",
    "buyer_item_repeat_day_share", "buyer_category_repeat_day_share", "buyer_return_lift", "buyer_spend_per_day",
    "buyer_category_purchase_days_before", "buyer_category_day_share_before_basket_max",
    "buyer_category_repeat_merchant_share", "buyer_brand_purchase_days_before",
    # The merchant
    "merchant_purchases_monthly_fading", "merchant_purchases_window_share", "merchant_buyers_monthly_min",
    "merchant_buyers_week_share", "merchant_repeat_buyer_count_month1", "merchant_repeat_buyer_count_monthly_fading",
    "merchant_repeat_buyer_share", "merchant_repeat_buyer_share_month1", "merchant_return_lift",
    "merchant_return_lift_lately", "merchant_purchases_per_buyer", "merchant_unit_price",
    # How well the two suit each other
    "category_purchase_affinity_sum", "pair_feedback", "pair_neighbours", "merchant_age_return_lift",
    "merchant_gender_return_lift",
    # Browsing
    "pair_views", "pair_views_week", "pair_items_viewed", "pair_carts", "pair_favourites", "pair_active_days",
    "pair_days_since_first_event", "pair_days_since_last_event", "buyer_purchases_per_view",
    "merchant_purchases_per_view",
})  # fmt: skip

-- Each order counts for the city in which its customer lived when it was placed.
select
    coalesce(customer.customer_details_city, 'unknown') as city,
    count(*) as orders,
    sum(orders.total) as total
from {{ ref('fct_orders') }} as orders
join {{ ref('dim_customer') }} as customer on customer.hk_customer_v = orders.hk_customer_v
group by 1

-- One row for each live order and snapshot, with the customer whose order it was then.
select
    pit.sdts,
    hub.order_id,
    customer.hk_customer_d as customer_key,
    details.status,
    details.total
from {{ ref('pit_order') }} as pit
join {{ ref('hub_order') }} as hub on hub.hk_order = pit.hk_order
join {{ ref('sat_order_details') }} as details
    on details.hk_order = pit.hk_sat_order_details and details.ldts = pit.ldts_sat_order_details
join {{ ref('bridge_order_customer') }} as bridge on bridge.hk_order = pit.hk_order and bridge.sdts = pit.sdts
join {{ ref('pit_customer') }} as customer on customer.hk_customer = bridge.hk_customer and customer.sdts = pit.sdts

-- One row for each customer and snapshot. The PIT names each satellite's row, so plain equi-joins do.
select
    pit.hk_customer_d as customer_key,
    pit.sdts,
    hub.customer_id,
    details.name,
    details.city,
    credit.credit,
    device.device as last_device,
    details.is_deleted as has_left
from {{ ref('pit_customer') }} as pit
join {{ ref('hub_customer') }} as hub on hub.hk_customer = pit.hk_customer
join {{ ref('sat_customer_details') }} as details
    on details.hk_customer = pit.hk_sat_customer_details and details.ldts = pit.ldts_sat_customer_details
join {{ ref('sat_customer_credit') }} as credit
    on credit.hk_customer = pit.hk_sat_customer_credit and credit.ldts = pit.ldts_sat_customer_credit
join {{ ref('sat_customer_device') }} as device
    on device.hk_customer = pit.hk_sat_customer_device and device.ldts = pit.ldts_sat_customer_device

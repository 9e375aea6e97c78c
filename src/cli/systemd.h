/* What a unit of Type=notify expects of `weir serve`: see sd_notify(3). */
#pragma once

/* Does nothing unless systemd listens. No child that is started afterwards learns its address. */
void systemd_notify_ready(void);

// The host's standard descriptors, which it gives only to a helper whose jobs ask for them. They are inherited and
// not opened anew, so a socket works too, and a file shares its offset with the host.
#pragma once

#define FIRST_LENT 3 // they are kept as descriptors 3 to 5

void lent_accept(void);

// Gives a blocking copy of the host's descriptor 0, 1 or 2, or -1.
int lent_copy(int fd);

// Called as soon as no more jobs can come, so that whoever reads from the host sees its end.
void lent_close(void);

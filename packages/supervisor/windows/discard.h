// `custody-supervisor discard COUNT`: keeps the outputs of released processes open, so that they never meet a closed pipe.
#pragma once

// Waits for the end of standard input. Then it reads COUNT descriptors, from 3 up, until their last writer has gone.
void discard_outputs(int count);

// A model's last hidden rows, which its MTP layer reads. libllama exports the functions for them,
// but declares them in no installed header.
#pragma once

struct llama_context;

namespace reprise::engine {

// Makes every decode keep a row for each token, or only for those that want logits. Throws if this
// libllama cannot.
void keep_hidden_rows(llama_context* context, bool of_every_token);

// The row of a token of the last batch. Those of the next tokens follow it.
const float* hidden_row(llama_context* context, int token);

}  // namespace reprise::engine

#pragma once

#include "cli/args/settings.h"

namespace reprise::cli {

// Sets `server.owner_token`, unless the server has API keys. A caller who presents that token is
// treated as the user who started the server, and may for example see stored prompts on the page.
//
// The token is kept in the cache folder, in a file that only this user can read, and
// `server.token_file` is set to that file. If the token cannot be kept there, a new one is used for
// this run only.
void set_owner_token(const Settings& settings, server::ServerOptions& server);

}  // namespace reprise::cli

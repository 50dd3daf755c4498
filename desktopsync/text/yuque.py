"""What every client says about Yuque's tokens."""

TOKENS_URL = "https://www.yuque.com/settings/tokens"
PAID = "Tokens are a paid feature of Yuque. A team's token is made in the team's settings."
TRIAL = "A first download then goes on day by day, newest first."

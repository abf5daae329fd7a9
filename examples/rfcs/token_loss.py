def token_loss(logits, target):
    x = logits.float()
    lse = x.logsumexp(1)
    return lse - x.gather(1, target[:, None])[:, 0], lse

"""Runs open_clip's towers for many outputs at once: a frame's windows, or unpadded captions."""

from typing import Any

import torch
import torch.nn.functional as F
from open_clip.transformer import ResidualAttentionBlock, VisionTransformer
from timm.layers import AttentionPoolLatent
from torch import Tensor
from torchvision.ops import roi_align

from dyme.detection.regions import coverage


def has_patches(tower: Any) -> bool:
    """Whether one pass of an image tower gives every window's vector."""
    if isinstance(tower, VisionTransformer):
        return not tower.attn_pool
    trunk = getattr(tower, "trunk", tower)
    pools = isinstance(getattr(trunk, "attn_pool", None), AttentionPoolLatent)
    return pools and not getattr(trunk, "num_prefix_tokens", 1)


def window_vectors(tower: Any, frames: Tensor, windows: Tensor, pixels: int) -> Tensor:
    """[frame, window, dimension]. A tower without patches reads a crop of `pixels` for each."""
    if not has_patches(tower):
        boxes = [frames.shape[-1] * windows.to(frames.device)]
        return torch.stack([tower(roi_align(f[None], boxes, pixels, aligned=True)) for f in frames])
    if isinstance(tower, VisionTransformer):
        return _by_tokens(tower, frames, windows)
    patches = tower.trunk.forward_features(frames)
    return tower.head(_by_attention(tower.trunk.attn_pool, patches, windows))


def _by_attention(pool: AttentionPoolLatent, patches: Tensor, windows: Tensor) -> Tensor:
    """SigLIP's pooling head, whose query attends to one window's patches at a time."""
    count, heads = len(patches), (pool.num_heads, pool.head_dim)
    mask = coverage(windows, patches.shape[1]).log().to(patches.device)
    query = pool.q(pool.latent).view(1, pool.num_heads, 1, -1).expand(count, -1, len(windows), -1)
    keys, values = pool.kv(patches).view(count, -1, 2, *heads).permute(2, 0, 3, 1, 4)
    pooled = F.scaled_dot_product_attention(query, keys, values, mask)
    pooled = pool.proj(pooled.transpose(1, 2).flatten(2))
    return pooled + pool.mlp(pool.norm(pooled))


def _by_tokens(tower: VisionTransformer, frames: Tensor, windows: Tensor) -> Tensor:
    """The mean of each window's patches or, as CLIP pools, a copy of the class token for each."""
    patches = tower.conv1(frames).flatten(2).mT + tower.positional_embedding[1:]
    first = (tower.class_embedding + tower.positional_embedding[0]).expand(len(frames), 1, -1)
    tokens = tower.ln_pre(torch.cat([first, patches], 1))
    inside, length = coverage(windows, patches.shape[1]).to(frames.device), tokens.shape[1]
    if tower.pool_type != "tok":
        states, shares = tower.transformer(tokens)[:, 1:], F.normalize(inside, p=1)
        if tower.final_ln_after_pool:
            return tower.ln_post(shares @ states) @ tower.proj
        return shares @ tower.ln_post(states) @ tower.proj
    # A copy sees itself and its window. Nothing else sees it, so the patches are as they were.
    visible = torch.eye(length + len(windows), device=frames.device)
    visible[:length, :length], visible[length:, 1:length] = 1, inside
    tokens = torch.cat([tokens, tokens[:, :1].expand(-1, len(windows), -1)], 1)
    return tower.ln_post(tower.transformer(tokens, visible.log())[:, length:]) @ tower.proj


def is_causal(network: Any) -> bool:
    """Whether a caption's vector does not depend on its padding, as CLIP's does not."""
    pools_at_end = getattr(network, "text_pool_type", "") == "argmax"
    return pools_at_end and network.attn_mask is not None and network.text_projection is not None


def causal_vectors(network: Any, ids: Tensor) -> Tensor:
    """[caption, dimension]. Captions of one length run together, without their padding."""
    lengths, order = (ids.argmax(1) + 1).sort(stable=True)
    groups = (ids[order[lengths == length], :length] for length in lengths.unique().tolist())
    return torch.cat([_last_token_vectors(network, group) for group in groups])[order.argsort()]


def _last_token_vectors(tower: Any, ids: Tensor) -> Tensor:
    """[caption, dimension], pooled at the last token. The last block runs for that token alone."""
    length, project = ids.shape[1], tower.text_projection
    mask = tower.attn_mask[:length, :length]
    states = tower.token_embedding(ids) + tower.positional_embedding[:length]
    *blocks, last = tower.transformer.resblocks
    for block in blocks:
        states = block(states, attn_mask=mask)
    if type(last) is ResidualAttentionBlock:
        normed = last.ln_1(states)
        attended = last.attention(normed[:, -1:].contiguous(), normed, normed)
        states = states[:, -1:] + last.ls_1(attended)
        states = states + last.ls_2(last.mlp(last.ln_2(states)))
    else:
        states = last(states, attn_mask=mask)
    pooled = tower.ln_final(states[:, -1].float())
    return project(pooled) if callable(project) else pooled @ project

"""A PyTorch plugin with two loss terms: bench ablate examples/aligned.py:Aligned

An autoencoder per view, whose latents are pulled together on the complete samples.
"""

import torch

from imvc.methods import DeepMethod, nn


class UnitAutoencoders(nn.Autoencoders):
    def forward(self, views):
        """V×B×D, in rows of unit length."""
        return nn.unit(torch.stack(super().forward(views)))


class Aligned(DeepMethod):
    # Annotated attributes are parameters, beside DeepMethod's epochs, batch_size, scaling …
    latent_dim: int = 16
    lambda_rec: float = 1.0
    lambda_align: float = 1.0

    loss_terms = {"rec": "lambda_rec", "align": "lambda_align"}
    presets = {"noisy_digits": {"epochs": 30, "batch_size": 64}}

    def unsupported(self, view_dims, mask):
        return None if mask.all(axis=1).any() else "it trains on complete samples"

    def build(self, view_dims):
        return UnitAutoencoders(view_dims, [128], self.latent_dim)

    def step(self, batch):
        latents, terms = self.network_(batch), {}
        if self.lambda_rec:
            parts = zip(self.network_.decoders, latents, batch, strict=True)
            terms["rec"] = self.lambda_rec * sum((g(z) - x).square().mean() for g, z, x in parts)
        if self.lambda_align:
            terms["align"] = self.lambda_align * sum(
                nn.nt_xent(latents[0], z, 0.5) for z in latents[1:]
            )
        return terms

    def optimise(self, trainer, views, mask):
        complete = [view[mask.all(dim=1)] for view in views]
        optimizer = nn.adam(self.network_.parameters(), self.learning_rate)
        step = nn.Steady(self.step)  # it does the same on every batch, so a GPU can replay it
        trainer.train(
            step, lambda: nn.minibatches(complete, self.batch_size), optimizer, self.epochs
        )

    def embed(self, views, mask):
        """The mean of each sample's observed latents."""
        observed = mask.T[:, :, None]
        return (self.network_(views) * observed).sum(dim=0) / observed.sum(dim=0)

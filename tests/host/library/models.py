from uuid import uuid4

from django.contrib.auth.models import AbstractBaseUser, PermissionsMixin
from django.db import models


class Reader(AbstractBaseUser, PermissionsMixin):
    """No username, and no staff."""

    USERNAME_FIELD = "email"

    id = models.UUIDField(primary_key=True, default=uuid4)
    email = models.EmailField(unique=True)


class Loan(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    title = models.CharField(max_length=200)
    borrower = models.ForeignKey(Reader, models.SET_NULL, null=True)
    state = models.CharField(max_length=20, default="out")
    due_at = models.DateTimeField()

    def __str__(self):
        return self.title

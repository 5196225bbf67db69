"""The page of an invitation link. Only a POST uses the link up, so a link preview cannot."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from sweepconsole.accounts import members
from sweepconsole.accounts.views import account_page, sign_in
from sweepconsole.setup.forms import AccountForm
from sweeps.problems import Problem


@account_page
def join(request: HttpRequest, secret: str) -> HttpResponse:
    if (invitation := members.invitation_for(secret, timezone.now())) is None:
        error = {"title": "This link no longer works", "detail": members.LINK_UNUSABLE}
        return render(request, "sweeps/error.html", error, status=404)
    user: Any = request.user
    is_new, refusal = not user.is_authenticated, ""
    form = AccountForm(request.POST if request.method == "POST" else None)
    if form.is_bound and (not is_new or form.is_valid()):
        user = form.save(commit=False) if is_new else user
        try:
            members.join(invitation, user, timezone.now())
        except Problem as problem:
            refusal = str(problem)
        else:
            messages.success(request, f"You have joined {invitation.workspace}.")
            return sign_in(request, user) if is_new else redirect("sweeps:overview")
    values = {"invitation": invitation, "form": form if is_new else None, "refusal": refusal}
    return render(request, "sweepconsole/join.html", values)

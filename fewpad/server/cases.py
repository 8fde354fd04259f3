"""The routes for cases."""

from fastapi import APIRouter

router = APIRouter()

;;; org-agent-sensors.el --- Keywords, clocks and the agenda as signals -*- lexical-binding: t -*-

;;; Commentary:

;; A sensor is on its hook only while some skill listens for its signal.  It
;; notes a marker and returns; the signal is sent after the user's command.

;;; Code:

(require 'org)
(require 'org-agent-core)
(require 'org-agent-feed)
(require 'org-agent-position)
(require 'org-agent-routines)

(defvar org-clock-hd-marker)
(defvar org-clock-out-time)
(defvar org-clock-start-time)
(defvar org-last-state)
(defvar org-state)

(defconst org-agent-sensors--all
  '(("state-change" org-after-todo-state-change-hook org-agent-sensors--state-change)
    ("clock-in" org-clock-in-hook org-agent-sensors--clock-in)
    ("clock-out" org-clock-out-hook org-agent-sensors--clock-out)
    ("agenda" org-agenda-mode-hook org-agent-sensors--agenda))
  "For each signal, its hook and the function on it.")

(defconst org-agent-sensors--agenda-rest 60
  "For how many seconds after the signal agenda another is not sent.")

(defvar org-agent-sensors--queue nil "The signals to send, as (KIND MARKER . FIELDS).")
(defvar org-agent-sensors--timer nil "The timer that sends them.")
(defvar org-agent-sensors--agenda-time 0 "When the signal agenda was last sent.")

(defun org-agent-sensors--note (kind marker &rest fields)
  "Have the signal KIND sent with FIELDS, about the entry at MARKER if any."
  (unless org-agent-applying
    (push (cl-list* kind marker fields) org-agent-sensors--queue)
    (unless org-agent-sensors--timer
      (setq org-agent-sensors--timer (run-at-time 0 nil #'org-agent-sensors--send)))))

(defun org-agent-sensors--send ()
  "Send the signals that have been noted."
  (setq org-agent-sensors--timer nil)
  (org-agent-guard "Sending a signal"
    (pcase-dolist (`(,kind ,marker . ,fields)
                   (nreverse (prog1 org-agent-sensors--queue (setq org-agent-sensors--queue nil))))
      (let ((entry (and marker (marker-buffer marker) (org-agent-position marker))))
        (when (or entry (not marker))
          (org-agent-request 'perceive (list :kind kind :entry entry :fields fields) nil nil 3600))))))

(defun org-agent-sensors--here ()
  "Return a marker on the heading that point is under, or else on point."
  (save-excursion
    (ignore-errors (org-back-to-heading t))
    (point-marker)))

(defun org-agent-sensors--state-change ()
  "Note that the keyword at point has changed."
  (let ((here (org-agent-sensors--here)))
    ;; When the user finishes a repeating task, it is Org that opens it again.
    (unless (or (equal org-last-state org-state)
                (and (member org-last-state org-done-keywords)
                     (seq-some (lambda (noted) (equal (seq-take noted 2) (list "state-change" here)))
                               org-agent-sensors--queue)
                     (org-get-repeat)))
      (org-agent-sensors--note "state-change" here
                               :old org-last-state :new (org-string-nw-p org-state)))))

(defun org-agent-sensors--clock-in ()
  "Note that the clock has started."
  (org-agent-sensors--note "clock-in" (copy-marker org-clock-hd-marker)))

(defun org-agent-sensors--clock-out ()
  "Note that the clock at point has stopped."
  (org-agent-sensors--note
   "clock-out" (org-agent-sensors--here)
   :minutes (max 0 (floor (float-time (time-subtract org-clock-out-time org-clock-start-time)) 60))))

(defun org-agent-sensors--agenda ()
  "Note that the agenda has been opened.  Org also rebuilds it at many of its keys."
  (when (> (abs (- (float-time) org-agent-sensors--agenda-time)) org-agent-sensors--agenda-rest)
    (setq org-agent-sensors--agenda-time (float-time))
    (org-agent-sensors--note "agenda" nil)))

(defun org-agent-sensors--listen (kinds)
  "Have the sensors of the signals KINDS on their hooks, and no others."
  (pcase-dolist (`(,kind ,hook ,function) org-agent-sensors--all)
    (cond ((member kind kinds) (add-hook hook function))
          ((boundp hook) (remove-hook hook function)))))

(defun org-agent-sensors--follow ()
  "Follow what the skills listen for."
  (org-agent-sensors--listen (plist-get org-agent-routines-outlook :listening)))

(defun org-agent-sensors-setup ()
  "Start sensing."
  (add-hook 'org-agent-routines-outlook-hook #'org-agent-sensors--follow))

(defun org-agent-sensors-teardown ()
  "Stop sensing."
  (remove-hook 'org-agent-routines-outlook-hook #'org-agent-sensors--follow)
  (org-agent-sensors--listen nil)
  (when org-agent-sensors--timer (cancel-timer org-agent-sensors--timer))
  (setq org-agent-sensors--timer nil org-agent-sensors--queue nil org-agent-sensors--agenda-time 0))

(org-agent-define-part #'org-agent-sensors-setup #'org-agent-sensors-teardown)

(provide 'org-agent-sensors)
;;; org-agent-sensors.el ends here
